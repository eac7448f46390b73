ARG BASE=python:3.14-slim
FROM ${BASE}

COPY constraints.txt deploy/images/gateway.txt /opt/flinch/
RUN python3 -m pip install --no-cache-dir --constraint /opt/flinch/constraints.txt --requirement /opt/flinch/gateway.txt

COPY . /opt/flinch/source/
RUN python3 -m pip install --no-cache-dir --no-deps /opt/flinch/source \
    && install --directory --owner 2000 --group 0 --mode 770 /data

ENV HOME=/data FLINCH_STORE_URL=sqlite:////data/flinch.db
USER 2000:0
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["flinch"]
CMD ["--help"]
