"""A Modbus TCP server. `docs/station.md` has the register map."""

import asyncio
import logging
import struct

from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from flawline.station.config import ModbusConfig
from flawline.station.outputs.plc import PlcServer
from flawline.station.status import Status

MAP_FORMAT = 1
ANY_UNIT = 0
LOOK_UP_S = 0.2


class Modbus(PlcServer):
    def __init__(self, config: ModbusConfig, status: Status) -> None:
        super().__init__(f"modbus {config.host}:{config.port}", status)
        self._address = config.host, config.port
        logging.getLogger("pymodbus").setLevel(logging.CRITICAL)

    def registers(self) -> list[int]:
        (sequence, code, _), status, model = self.latest, self.status, self.status.model
        head = struct.pack(
            ">4H3I2H8s",
            *(status.pulse % 2**16, status.ready, bool(status.faults.now()), code),
            *(number % 2**32 for number in (sequence, status.frames, status.rejects)),
            *((model.version or 0) % 2**16, MAP_FORMAT, bytes.fromhex(model.bundle)),
        )
        return [*struct.unpack(">16H", head), *self.slots]

    async def serve(self) -> None:
        # Filled as they are read, so they are never stale, and cost a frame nothing.
        async def fill(
            function: int, first: int, at: int, count: int, registers: list[int], written: object
        ) -> None:
            fresh = self.registers()
            registers[: len(fresh)] = fresh

        block = SimData(0, values=self.registers(), datatype=DataType.REGISTERS, readonly=True)
        server = ModbusTcpServer(SimDevice(ANY_UNIT, block, action=fill), address=self._address)
        if not await server.listen():
            raise OSError("the port is taken or forbidden, or the address is not this machine's")
        self.listening.set_result(None)
        while not self.closing.is_set():
            await asyncio.sleep(LOOK_UP_S)
        await server.shutdown()
