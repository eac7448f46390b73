# For the embedded engine on a CPU: --build-arg BASE=vllm/vllm-openai-cpu:v0.36.0
ARG BASE=vllm/vllm-openai:v0.36.0
FROM ${BASE}

# The CUDA base has no virtual environment and the CPU base has one. Given a path, uv installs into either.
COPY constraints.txt deploy/images/gateway.txt deploy/images/engine.txt /opt/flinch/
RUN uv pip install --python "$(command -v python3)" --no-cache --compile-bytecode \
    --constraint /opt/flinch/constraints.txt --requirement /opt/flinch/engine.txt

COPY . /opt/flinch/source/
RUN uv pip install --python "$(command -v python3)" --no-cache --compile-bytecode --no-deps /opt/flinch/source \
    && install --directory --owner 2000 --group 0 --mode 770 /data

# Models, compiled graphs and trained bundles all go under HOME. torch asks for USER where the id has no name.
ENV HOME=/data USER=vllm
# The id and group that vLLM's image is prepared for.
USER 2000:0
WORKDIR /data
EXPOSE 8001
ENTRYPOINT ["flinch"]
CMD ["--help"]
