# From the repository's root: docker build -f deploy/Dockerfile -t wikiparq:0.3.0 .
ARG RUST_IMAGE=rust:1.100-bookworm
ARG BASE_IMAGE=debian:bookworm-slim

FROM $RUST_IMAGE AS build
WORKDIR /source
COPY . .
# The caches outlive a build, so that the next one compiles only what has changed.
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --release --locked --bin wikiparq --bin wikiparq-worker \
    && install -D --strip --target-directory=/out target/release/wikiparq target/release/wikiparq-worker

FROM $BASE_IMAGE
# wget is for health checks.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates tini wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home --home-dir /data wikiparq
COPY LICENSE /usr/share/doc/wikiparq/
COPY --from=build /out/ /usr/local/bin/
USER 10001:10001
WORKDIR /data
# As process 1, the coordinator would ignore SIGTERM.
ENTRYPOINT ["tini", "--", "wikiparq"]
CMD ["--help"]
