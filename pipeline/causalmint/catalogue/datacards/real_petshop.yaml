title: PetShop's microservices
purpose: To test causal discovery on the metrics of software services, whose calls were traced.
maintainer: null
origin:
  description: >-
    The mean latency and the number of requests of 35 services under high traffic, and of 29 under low
    traffic, every 5 minutes for two days without an incident.
  collection: >-
    Its authors ran the application with generated traffic, and traced its calls. The graph is read from
    those: requests flow from a caller to what it calls, and latency flows back.
  credit: >-
    Hardt, Orchard, Blöbaum, Kirschbaum and Kasiviswanathan, "The PetShop Dataset: Finding Causes of
    Performance Issues across Microservices", CLeaR 2024. The licence is at
    https://creativecommons.org/licenses/by/4.0/. Services were left out and renamed.
  url: https://github.com/amazon-science/petshop-root-cause-analysis
  licence: CC-BY-4.0
  people: false
uses:
  - Checking whether a ranking of methods on generated data holds on a real system.
limits:
  - That a traced call is a causal edge is a judgement, and has no certificate.
  - A call takes far less than a step, so the edges act within a step.
  - Many counts of requests are copies of each other, or nearly so.
  - The named sets leave out services that are rarely called, and count a path through one as no edge.
biases:
  - The deployment is real, but its traffic is generated.
show_real_traces: true
