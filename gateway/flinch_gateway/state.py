"""What all requests share."""

from flinch_gateway.auth.rate_limit import RateLimiter
from flinch_gateway.config.reload import LoadedConfig
from flinch_gateway.config.sharing import Snapshot
from flinch_gateway.pipeline.strip_notices import NoticeRemover
from flinch_gateway.server.admission import AdmissionControl
from flinch_gateway.server.options import ServeOptions
from flinch_gateway.store.database import Database
from flinch_gateway.store.sync import StoreSync
from flinch_gateway.telemetry.gauges import Gauges
from flinch_gateway.telemetry.metrics import Metrics
from flinch_gateway.thresholds.domains import Thresholds
from flinch_gateway.upstream.pool import EnginePool


class GatewayState:
    def __init__(self, loaded: LoadedConfig, database: Database, options: ServeOptions) -> None:
        self.loaded, self.metrics, self.thresholds = loaded, Metrics(options.shared_folder), Thresholds()
        self.no_auth: bool = options.no_auth
        self.admin_token: str = options.admin_token
        self.workers: int = options.workers
        self.pool = EnginePool(lambda: self.loaded.config.limits, self._declare_series)
        self.store = StoreSync(
            database, self.thresholds, self.pool, self.metrics, lambda: self.loaded.config.retention, options.config
        )
        self.rate_limiter = RateLimiter(options.shared_folder, options.workers, options.worker)
        self.admission = AdmissionControl(loaded.config.limits, self.metrics.overloaded.inc)
        self.without_notices = NoticeRemover()
        self.apply(loaded)
        self.metrics.registry.register(Gauges(self))

    def apply(self, loaded: LoadedConfig | None) -> None:
        """None reports a bad edit, which changes nothing else."""
        self.config_valid = loaded is not None
        if loaded:
            self.loaded = loaded
            self.thresholds.configure(loaded.config.domains)
            self.without_notices.add(loaded.config.domains.values())
            self._declare_series()

    def restore(self, snapshot: Snapshot) -> None:
        self.without_notices = snapshot.without_notices
        self.apply(snapshot.loaded)
        self.config_valid = snapshot.config_valid

    def _declare_series(self) -> None:
        self.metrics.declare(self.pool.bundles(), self.loaded.config.domains)
