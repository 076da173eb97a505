# Stand-ins for the public images, for a machine that can pull none. check_compose.py makes the contexts.

FROM wikiparq-stand-in-debian AS servers
RUN apt-get update && apt-get install --yes --no-install-recommends procps wget
COPY conda /opt/conda
# What compose.yaml relies on in the public images.
ENV PATH=/opt/conda/bin:$PATH HOME=/var/lib/rabbitmq RABBITMQ_CONFIG_FILES=/etc/rabbitmq/conf.d \
    RABBITMQ_ENABLED_PLUGINS_FILE=/etc/rabbitmq/enabled_plugins RABBITMQ_MNESIA_BASE=/var/lib/rabbitmq/mnesia \
    RABBITMQ_LOGS=-
RUN mkdir -p /etc/rabbitmq && echo '[rabbitmq_management,rabbitmq_prometheus].' > $RABBITMQ_ENABLED_PLUGINS_FILE

# Its `cargo` hands deploy/Dockerfile the binaries that are already built.
FROM wikiparq-stand-in-debian AS rust
RUN apt-get update && apt-get install --yes --no-install-recommends binutils
RUN printf '#!/bin/sh\nmkdir -p target/release && cp /built/* target/release\n' > /usr/bin/cargo \
    && chmod +x /usr/bin/cargo
COPY wikiparq wikiparq-worker /built/
