# `make image` builds this. It avoids BuildKit's syntax, so that Podman and buildah can too.
ARG BASE=docker.io/nvidia/cuda:13.0.3-base-ubuntu24.04
FROM ${BASE}

# The base is an argument, so its packages' versions cannot be named here.
# Mitsuba links to libatomic, and does not bring it.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        ca-certificates git libatomic1 python3 python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 causalmint \
    && python3 -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH

# torch and its CUDA libraries are most of the image, and outlive changes to the code.
# After it comes the extra maooam, without the Jupyter that qgs asks for and does not need here.
WORKDIR /opt/source
COPY requirements.lock ./
RUN pip install --no-cache-dir --constraint requirements.lock torch \
    && pip install --no-cache-dir --no-deps qgs==1.0.0 sparse==0.15.5 pebble==5.2.3

# A wheel in the context, or a git+ URL. By default, the workspace's wheel or else the checkout.
ARG SOURCE=""
# With maooam, these are all that a stage or a Dask worker can need. None is under the GPL.
ARG EXTRAS=dask,dynamics,rdata,render
COPY . ./
RUN set -- vendor/causalmint-*.whl \
    && { [ -f "$1" ] || set -- .; } \
    && pip wheel --no-cache-dir --no-deps --wheel-dir /tmp/wheel "${SOURCE:-$1}" \
    && set -- /tmp/wheel/*.whl \
    && pip install --no-cache-dir --constraint requirements.lock "${1}[${EXTRAS}]" \
    && rm -r /tmp/wheel

# Stages run under the caller's user ID, which has no home or name in here.
ENV HOME=/tmp USER=causalmint DVC_NO_ANALYTICS=1
USER 10001
WORKDIR /workspace
CMD ["causalmint", "--help"]
