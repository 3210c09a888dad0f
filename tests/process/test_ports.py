import os
import socket

import pytest

from loopd.config.simulator import Ports
from loopd.errors import Fault
from loopd.process import ports
from tests.support.simulator import port_block

NETSH = """\r
Protokoll tcp Portausschlussbereiche\r
\r
Startport    Endport\r
----------    --------\r
     20000       20009\r
     20012       20012     *\r
\r
* - Verwaltete Portausschlüsse.\r
"""


@pytest.mark.parametrize("reserved", [NETSH, ["20000-20009", 20012], "20000 - 20009, 20012"])
def test_reserved_ranges_are_left_alone(reserved):
    assert ports.blocks(Ports(reserved=reserved))[0] == range(20015, 20020)


def test_the_ephemeral_range_is_left_alone():
    leased = {port for block in ports.blocks(Ports(first=1024, last=65535)) for port in block}
    assert leased
    assert leased.isdisjoint(ports.ephemeral_range())


def test_a_block_is_leased_once_and_a_foreign_holder_is_named():
    with port_block() as first, socket.create_server(("127.0.0.1", first + 3)):
        settings, passed_over = Ports(first=first, last=first + 9), []
        lease = ports.lease(settings, passed_over.append)
        assert lease.ports.rpc == first + 5
        assert passed_over[0].startswith(f"port {first + 3} is held by pid {os.getpid()}")
        with pytest.raises(Fault, match=r"Widen ports\.first"):
            ports.lease(settings, passed_over.append)
        lease.release()
        ports.lease(settings, passed_over.append).release()
