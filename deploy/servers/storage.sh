#!/bin/sh
# Runs SeaweedFS as an S3 server with the bucket `wikiparq`. `storage.sh ready` succeeds once both are there.
# It replaces the image's entry point, which would preallocate every volume.

is_ready() {
    wget -q -O /dev/null http://127.0.0.1:8333/healthz && wget -q -O /dev/null http://127.0.0.1:8888/buckets/wikiparq/
}

if [ "$1" = ready ]; then
    is_ready
    exit
fi

until sleep 2 && is_ready; do
    echo 's3.bucket.create -name wikiparq' | weed shell -master=127.0.0.1:9333
done &

# Only S3 asks for keys, so the master, the filer and the volume server stay on loopback.
# With -volume.max=0 there are as many volumes as the disk holds.
export WEED_MASTER_VOLUME_GROWTH_COPY_1=1
exec weed -logtostderr server -dir=/data -ip=127.0.0.1 -master.peers=none -master.telemetry=false \
    -master.volumeSizeLimitMB=1024 -volume.max=0 -volume.preStopSeconds=0 \
    -s3 -s3.ip.bind=0.0.0.0 -s3.port=8333 -s3.port.iceberg=0
