kind: observed
source:
  system: petshop
  recordings:
    - name: petshop_high_latency
      reader: petshop
      file:
        path: petshop/dataset/high_traffic/noissue/metrics.csv
        url: https://raw.githubusercontent.com/amazon-science/petshop-root-cause-analysis/1c5992dc46a02c988a027e2219036d59e8158a91/dataset/high_traffic/noissue/metrics.csv
        sha256: 70396bba0040e45fbfc8d2edc2053ae08939c5fbaeb04259fa50aa57b35474fd
      calls:
        path: petshop/dataset/high_traffic/graph.csv
        url: https://raw.githubusercontent.com/amazon-science/petshop-root-cause-analysis/1c5992dc46a02c988a027e2219036d59e8158a91/dataset/high_traffic/graph.csv
        sha256: 8d1f7c34ad22f50d4fe201149856e55509dc9e5e06215341410e71a83fc36cdc
      metric: latency
      most_gaps: 0.1
    - name: petshop_high_requests
      reader: petshop
      file:
        path: petshop/dataset/high_traffic/noissue/metrics.csv
        url: https://raw.githubusercontent.com/amazon-science/petshop-root-cause-analysis/1c5992dc46a02c988a027e2219036d59e8158a91/dataset/high_traffic/noissue/metrics.csv
        sha256: 70396bba0040e45fbfc8d2edc2053ae08939c5fbaeb04259fa50aa57b35474fd
      calls:
        path: petshop/dataset/high_traffic/graph.csv
        url: https://raw.githubusercontent.com/amazon-science/petshop-root-cause-analysis/1c5992dc46a02c988a027e2219036d59e8158a91/dataset/high_traffic/graph.csv
        sha256: 8d1f7c34ad22f50d4fe201149856e55509dc9e5e06215341410e71a83fc36cdc
      metric: requests
      most_gaps: 0.1
    - name: petshop_low_latency
      reader: petshop
      file:
        path: petshop/dataset/low_traffic/noissue/metrics.csv
        url: https://raw.githubusercontent.com/amazon-science/petshop-root-cause-analysis/1c5992dc46a02c988a027e2219036d59e8158a91/dataset/low_traffic/noissue/metrics.csv
        sha256: 2b71704c2f02e4bf7fc3f5f792a8c5c0635bd5a2acfbaf2a6ab02a3de71aa469
      calls:
        path: petshop/dataset/low_traffic/graph.csv
        url: https://raw.githubusercontent.com/amazon-science/petshop-root-cause-analysis/1c5992dc46a02c988a027e2219036d59e8158a91/dataset/low_traffic/graph.csv
        sha256: 8b14487ad2d8c5c518e1012157ab0711ff14e712167310f4170b7118b6b9182b
      metric: latency
      most_gaps: 0.1
    - name: petshop_low_requests
      reader: petshop
      file:
        path: petshop/dataset/low_traffic/noissue/metrics.csv
        url: https://raw.githubusercontent.com/amazon-science/petshop-root-cause-analysis/1c5992dc46a02c988a027e2219036d59e8158a91/dataset/low_traffic/noissue/metrics.csv
        sha256: 2b71704c2f02e4bf7fc3f5f792a8c5c0635bd5a2acfbaf2a6ab02a3de71aa469
      calls:
        path: petshop/dataset/low_traffic/graph.csv
        url: https://raw.githubusercontent.com/amazon-science/petshop-root-cause-analysis/1c5992dc46a02c988a027e2219036d59e8158a91/dataset/low_traffic/graph.csv
        sha256: 8b14487ad2d8c5c518e1012157ab0711ff14e712167310f4170b7118b6b9182b
      metric: requests
      most_gaps: 0.1
model: {}
sample: {sizes: [5, 10], count: 2, seed: 0}
