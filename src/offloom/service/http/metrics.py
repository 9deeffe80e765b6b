"""Prometheus metrics. No label takes its value from a client."""

import functools
from collections.abc import Collection

import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from offloom.service.http.request_limits import RequestLimiter
from offloom.service.workers.pool import Pool

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_BUCKETS_S = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 60)


class Metrics:
    """Counts requests and plans, and reports them with the state of the pool."""

    def __init__(self, paths: Collection[str], pool: Pool, limiter: RequestLimiter) -> None:
        self._paths, self._pool, self._limiter = paths, pool, limiter
        self._registry = registry = prometheus.CollectorRegistry()
        counter = functools.partial(prometheus.Counter, registry=registry)
        requests = counter("offloom_requests", "Requests answered.", ["path", "status"])
        seconds = prometheus.Histogram(
            "offloom_request_seconds",
            "From a request's headers to its answer.",
            ["path"],
            buckets=_BUCKETS_S,
            registry=registry,
        )
        plans = counter("offloom_plans", "Plans made.", ["problem", "method"])
        # Finding a label's series takes longer than counting.
        self._requests = functools.cache(requests.labels)
        self._seconds = functools.cache(seconds.labels)
        self._plans = functools.cache(plans.labels)
        prometheus.ProcessCollector(registry=registry)
        registry.register(self)

    def count_request(self, path: str, status: int, seconds: float) -> None:
        label = path if path in self._paths else "other"
        self._requests(label, status).inc()
        self._seconds(label).observe(seconds)

    def count_plan(self, problem: str, method: str) -> None:
        self._plans(problem, method).inc()

    def collect(self) -> list[Metric]:
        pool, held_bytes = self._pool, self._limiter.held_bytes
        return [
            GaugeMetricFamily("offloom_ready", "1 once the workers are warm.", pool.ready),
            GaugeMetricFamily("offloom_busy_workers", "Workers with a job.", pool.busy),
            GaugeMetricFamily("offloom_queued_requests", "Waiting for one.", len(pool.waiting)),
            GaugeMetricFamily("offloom_held_body_bytes", "Bodies in memory.", held_bytes),
            CounterMetricFamily(
                "offloom_replaced_workers", "Stopped, crashed or retired.", pool.replacements
            ),
        ]

    def text(self) -> bytes:
        return prometheus.generate_latest(self._registry)
