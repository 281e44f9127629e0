# Any image with glibc, `useradd`, and this Python as `python`.
ARG BASE=python:3.14-slim

FROM $BASE AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md deploy/image/kernels ./
COPY core core
COPY service service
RUN python -m venv /opt/spanwise \
    && /opt/spanwise/bin/pip install --no-cache-dir --constraint constraints.txt . \
    && install kernels /opt/spanwise/bin/spanwise-kernels

FROM $BASE
RUN useradd --create-home --uid 1000 spanwise && install --directory --owner spanwise /data
COPY --from=build /opt/spanwise /opt/spanwise
ENV PATH=/opt/spanwise/bin:$PATH NUMBA_CACHE_DIR=/home/spanwise/kernels SPANWISE_DATA_DIR=/data
VOLUME /data
USER 1000
WORKDIR /home/spanwise
RUN spanwise-kernels compile
EXPOSE 8000
HEALTHCHECK --start-period=90s CMD ["python", "-c", \
    "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/ready')"]
ENTRYPOINT ["spanwise-kernels", "use"]
CMD ["spanwise", "serve", "--host", "0.0.0.0"]
