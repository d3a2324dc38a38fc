ARG BASE=python:3.12-slim

FROM $BASE AS build
RUN python -m venv /opt/softmeans
COPY . /source
RUN /opt/softmeans/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source
RUN NUMBA_CACHE_DIR=/opt/kernels /opt/softmeans/bin/python -c \
    "from softmeans.operations.warm_up import *; warm_up(); warm_rare_passes()" && chmod -R a+rX /opt/kernels

FROM $BASE
COPY --from=build /opt /opt
RUN useradd --uid 10001 --home-dir /data softmeans && install -d -o softmeans /data
USER 10001
# Everything that is ever written goes under /data, so the root filesystem can be read-only.
ENV PATH=/opt/softmeans/bin:$PATH HOME=/data TMPDIR=/data \
    SOFTMEANS_DATA_DIR=/data NUMBA_CACHE_DIR=/data/kernels
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=5m --interval=10s --timeout=5s CMD ["python", "-c", \
    "from http.client import HTTPConnection as C; c = C('127.0.0.1', 8000); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
# Kernels suit the CPU that compiled them. From a writable copy, another CPU compiles only once.
ENTRYPOINT ["sh", "-c", "cp -Ru /opt/kernels /data/ && exec softmeans \"$@\"", "softmeans"]
CMD ["serve", "--host", "0.0.0.0"]
