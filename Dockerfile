# docker build --tag cutplane:cpu .
# docker build --tag cutplane:gpu --build-arg EXTRAS=server,gpu .
# The CUDA libraries come from pip, so both variants have one base. Either can run the tracking server.
FROM python:3.11.13-slim-bookworm

# OpenCV, which generates corruptions, needs these libraries.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgl1 libglib2.0-0 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --no-log-init --uid 10001 --user-group --home-dir /tmp cutplane

# The dependencies get a layer of their own, which a change to the source leaves alone.
ARG EXTRAS=server
WORKDIR /src
COPY pyproject.toml constraints.txt ./
RUN pip install --no-cache-dir --constraint constraints.txt uv \
    && uv pip install --system --no-cache --constraints constraints.txt --requirements pyproject.toml --extra "$EXTRAS"
COPY . .
RUN uv pip install --system --no-cache --no-deps .

# Only /tmp is written to, so the root file system can be read-only.
ENV HOME=/tmp MLFLOW_DISABLE_TELEMETRY=true PYTHONUNBUFFERED=1
WORKDIR /tmp
USER 10001:10001
ENTRYPOINT ["cutplane"]
CMD ["--help"]
