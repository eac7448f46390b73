"""A gateway with a config of its own, in front of a scripted engine whose bundle has a curve."""

from contextlib import contextmanager

from testing.bundles import calibrated_manifest
from testing.servers import running


@contextmanager
def configured(engine, config, folder):
    engine.manifest = calibrated_manifest()
    (file := folder / "flinch.yaml").write_text(config)
    with running("serve", "--engine-url", engine.url, "--config", file) as server:
        yield server
