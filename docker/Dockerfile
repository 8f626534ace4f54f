# From the root of the source tree: docker build -f docker/Dockerfile -t expid .
# scripts/clean-root runs these steps without Docker, and knows only the forms used here.

FROM debian:bookworm-slim AS build
WORKDIR /build/expid
COPY debian debian
RUN apt-get update && apt-get build-dep --yes --no-install-recommends .
COPY . .
RUN dpkg-buildpackage --build=binary --no-sign && mv ../expid_*.deb /expid.deb

FROM debian:bookworm-slim
COPY --from=build /expid.deb /tmp/expid.deb
# The user has a fixed number, for volumes and Kubernetes. PostgreSQL is for the private database,
# so it needs no system cluster, nor the key that every copy of the image would share.
RUN groupadd --gid 8470 expid \
    && useradd --uid 8470 --gid expid --home-dir /var/lib/expid expid \
    && install --directory --owner expid --group expid --mode 700 /var/lib/expid \
    && mkdir -p /etc/postgresql-common/createcluster.d \
    && echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.d/expid.conf \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        /tmp/expid.deb ca-certificates curl postgresql systemd-standalone-sysusers \
    && rm -rf /tmp/expid.deb /var/lib/apt/lists/* /etc/ssl/private/ssl-cert-snakeoil.key
USER 8470:8470
ENV EXPID_DATA_DIR=/var/lib/expid EXPID_LISTEN=0.0.0.0:8470
VOLUME /var/lib/expid
EXPOSE 8470
# The certificate, if there is one, is for another name than 127.0.0.1.
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD curl --silent --fail --insecure --noproxy '*' \
        "http${EXPID_TLS_KEY:+s}://127.0.0.1:${EXPID_LISTEN##*:}/readyz" || exit 1
ENTRYPOINT ["expid"]
CMD ["serve"]
