"""OpenTelemetry traces. Loaded only if an endpoint is named."""

from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import SpanKind, StatusCode, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from starlette.datastructures import Headers
from starlette.types import Scope

from flinch_gateway.telemetry.request_log import RequestLog


class Tracing:
    def __init__(self, endpoint: str) -> None:
        self._provider = TracerProvider(resource=Resource.create({"service.name": "flinch"}))
        url = f"{endpoint.rstrip('/').removesuffix('/v1/traces')}/v1/traces"
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(url)))
        self._tracer = self._provider.get_tracer("flinch")
        self._propagator = TraceContextTextMapPropagator()

    @contextmanager
    def span(self, scope: Scope, record: RequestLog) -> Iterator[None]:
        """Continues the client's trace, and hands it on to the engine."""
        span = self._tracer.start_span(scope["method"], self._propagator.extract(Headers(scope=scope)), SpanKind.SERVER)
        self._propagator.inject(record.headers, set_span_in_context(span))
        try:
            yield
        finally:
            span.update_name(f"{scope['method']} {record.route or ''}".strip())
            span.set_attributes({f"flinch.{name}": value for name, value in record.fields().items()})
            if record.failure or (record.status or 0) >= 500:
                span.set_status(StatusCode.ERROR)
            span.end()

    def close(self) -> None:
        self._provider.shutdown()
