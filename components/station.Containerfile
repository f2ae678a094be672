# A station: flawline-edge, without torch. Mount the folder that holds station.yaml at /station.
ARG BASE=docker.io/library/python:3.14.8-slim-bookworm
FROM ${BASE}

ARG EXTRAS=openvino
ENV PATH=/opt/flawline/bin:$PATH
RUN --mount=type=bind,target=/source \
    python3 -m venv /opt/flawline \
    && pip install --no-cache-dir --constraint /source/constraints.txt "/source/edge[$EXTRAS]" \
    && useradd --uid 10001 --no-create-home --home-dir /tmp flawline \
    && install -d -o flawline /station

ENV HOME=/tmp PYTHONUNBUFFERED=1
USER 10001
WORKDIR /station
ENTRYPOINT ["flawline"]
CMD ["station", "station.yaml"]
