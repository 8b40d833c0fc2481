# The last stage is the proxy. The `job` stage adds Python, for sandboxed scripts.

FROM debian:bookworm-slim AS build
WORKDIR /src
COPY scripts/install-deps scripts/install-deps
RUN scripts/install-deps package
COPY . .
RUN cmake --preset default -DROWFENCE_TESTS=OFF \
    && cmake --build build --target package \
    && cp build/rowfence_*.deb /rowfence.deb

FROM debian:bookworm-slim AS installed
COPY --from=build /rowfence.deb /tmp/rowfence.deb
# A fixed user id keeps a state volume usable by later images. curl is for health checks.
RUN useradd --uid 6543 --user-group --home-dir /var/lib/rowfence --shell /usr/sbin/nologin rowfence \
    && apt-get update \
    && apt-get install -y --no-install-recommends /tmp/rowfence.deb curl \
    && rm -rf /tmp/rowfence.deb /var/lib/apt/lists/*
WORKDIR /etc/rowfence
ENTRYPOINT ["rowfence"]

FROM installed AS job
RUN apt-get update \
    && apt-get install -y --no-install-recommends python3 python3-psycopg \
    && rm -rf /var/lib/apt/lists/*
USER 6543:6543

FROM installed AS proxy
USER 6543:6543
EXPOSE 6543
CMD ["serve"]
