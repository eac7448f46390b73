"""The `flinch` command, with a relay to the scripted engine on SCRIPTED_PORT as the engine that it starts itself."""

import asyncio
import os
import sys


async def relay(path):
    async def copy(reader, writer):
        while data := await reader.read(2**16):
            writer.write(data)
        writer.close()

    async def serve(reader, writer):
        answers, questions = await asyncio.open_connection("127.0.0.1", int(os.environ["SCRIPTED_PORT"]))
        await asyncio.gather(copy(reader, questions), copy(answers, writer))

    await (await asyncio.start_unix_server(serve, path)).serve_forever()


def main():
    from flinch_cli.commands import serve
    from flinch_cli.main import main as flinch
    from flinch_engines.process.local_engine import LocalEngine
    from flinch_engines.spec import EngineSpec
    from flinch_engines.vllm_plugin.launch import api_key

    def command(spec):
        return [sys.executable, "-P", __file__, str(spec.socket)], {}

    serve._own_engine = lambda _: LocalEngine(EngineSpec("scripted", 1, None), command, api_key(()))
    flinch()


if __name__ == "__main__":
    asyncio.run(relay(sys.argv[1])) if sys.argv[1].endswith(".sock") else main()
