"""An OPC UA server with the latest verdicts, for a PLC or SCADA system to read or subscribe to."""

import asyncio
import logging
from typing import Any

from asyncua import ua
from asyncua.server.server import Server

from flawline.station.config import OpcUaConfig
from flawline.station.outputs.plc import PlcServer
from flawline.station.status import Status

NAMESPACE = "urn:flawline:station"
REFRESH_S = 0.01
# In the order of writing: whoever sees a new Sequence finds its verdict already there.
TYPES = {
    "Recent": ua.VariantType.UInt16,
    "Verdict": ua.VariantType.UInt16,
    "PartId": ua.VariantType.String,
    "Sequence": ua.VariantType.UInt64,
    "Heartbeat": ua.VariantType.UInt16,
    "Ready": ua.VariantType.Boolean,
    "Fault": ua.VariantType.Boolean,
    "Version": ua.VariantType.UInt32,
    "Bundle": ua.VariantType.String,
}


class OpcUa(PlcServer):
    def __init__(self, config: OpcUaConfig, status: Status) -> None:
        super().__init__(f"opcua {config.host}:{config.port}", status)
        self._endpoint = f"opc.tcp://{config.host}:{config.port}/"
        logging.getLogger("asyncua").setLevel(logging.CRITICAL)

    def values(self) -> dict[str, Any]:
        (sequence, code, part_id), status = self.latest, self.status
        return {
            "Recent": self.slots.copy(),
            "Verdict": code,
            "PartId": part_id.encode(errors="replace").decode(),
            "Sequence": sequence,
            "Heartbeat": status.pulse % 2**16,
            "Ready": status.ready,
            "Fault": bool(status.faults.now()),
            "Version": status.model.version or 0,
            "Bundle": status.model.bundle,
        }

    async def serve(self) -> None:
        server = await self._make_server()
        index = await server.register_namespace(NAMESPACE)
        station = await server.nodes.objects.add_object_with_id(*_named("Station", index))
        shown = self.values()
        nodes = {
            name: await station.add_variable_with_id(
                *_named(name, index), ua.Variant(shown[name], kind)
            )
            for name, kind in TYPES.items()
        }
        async with server:
            self.listening.set_result(None)
            while not self.closing.is_set():
                await asyncio.sleep(REFRESH_S)
                for name, value in self.values().items():
                    if value != shown[name]:
                        shown[name] = value
                        await nodes[name].write_value(value, TYPES[name])

    async def _make_server(self) -> Server:
        server = Server()
        await server.init()
        server.set_endpoint(self._endpoint)
        server.set_server_name(f"flawline {self.status.name}")
        server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        # By default anyone who logs in as "admin", with any password, may write a verdict.
        server.set_identity_tokens([ua.AnonymousIdentityToken])
        server.allow_remote_admin(False)
        return server


def _named(name: str, namespace: int) -> tuple[ua.NodeId, ua.QualifiedName]:
    return ua.NodeId.from_string(f"ns={namespace};s={name}"), ua.QualifiedName(name, namespace)
