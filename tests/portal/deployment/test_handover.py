"""Replicas on loopback addresses of their own, which hand each other spools and notes."""

import threading
from contextlib import ExitStack

import httpx
import pytest

from admission.spool import segments
from admission.spool.batch import Packer, unpack
from admission.webhook.held_releases import Holding
from devtools.process import free_port
from portal.deployment import handover
from portal.deployment.handover import STAMP, Handover, Peers
from portal.deployment.parcels import Key, Parcel, Segment
from portal.deployment.replica_state import Notes, replica_name
from portal.processes.ports_and_locks import Address
from portal.processes.status_port import StatusServer
from tests.portal.fleet.rig import site_in
from tests.portal.log.rig import Log
from tests.support.engine import pod


@pytest.fixture
def new_replica(tmp_path, monkeypatch):
    port, addresses = free_port(), ["127.0.0.99"]  # nothing listens at the first
    monkeypatch.setattr(Peers, "addresses", lambda _: addresses)
    with ExitStack() as stack:

        def make(key="shared", room=2**30, application=None):
            addresses.append(address := f"127.0.0.{len(addresses)}")
            site = site_in(tmp_path / address)
            site.data.tls.mkdir()
            (site.data.tls / "tls.key").write_text(key)
            replica = Handover(site, port, notes := Notes(site.data), room)
            replica.data, replica.notes, replica.url = site.data, notes, f"http://{address}:{port}"
            server = stack.enter_context(StatusServer(Address(address, port)))
            server.set_app(application or replica.inbox)
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
            return replica

        yield make


def decide(replica, count):
    log, made = Log(replica.data.spool), set()
    for number in range(count):
        made.add(log.add(pod(f"bad-{number}" if number % 2 else "good")).id)
        log.writer.upkeep()
    log.writer.close()
    return made


def waiting(replica):
    packer = Packer("")
    for name in segments.names_in(replica.data.spool):
        packer.add(replica.data.spool / name)
    return {one.summary.id for part in unpack(packer.message()).parts for one in part.decisions}


def stopped(replica):
    return {note.name: note.state.stopped for note in replica.notes.all()}


def test_a_spool_and_the_notes_pass_from_replica_to_replica(new_replica, monkeypatch):
    monkeypatch.setattr(handover, "PARCEL_SEGMENTS", 7)
    first, second = new_replica(), new_replica()
    made = decide(first, 200)
    first.leave()
    third = new_replica()
    second.leave()
    assert [waiting(one) for one in (first, second, third)] == [set(), set(), made]
    assert stopped(third) == {replica_name(first.data): True, replica_name(second.data): True}


def test_what_finds_no_room_stays_and_is_told_of_and_denials_go_first(new_replica, monkeypatch):
    monkeypatch.setattr(handover, "PARCEL_SEGMENTS", 1)
    first, second = new_replica(), new_replica(room=5 * segments.BLOCK)
    made = decide(first, 10)
    first.leave()
    assert {name.rpartition(".")[2] for name in segments.names_in(second.data.spool)} == {"denied"}
    [note] = second.notes.all()
    assert (waiting(first) | waiting(second), note.state.stopped, note.state.waiting) == (made, False, 5)


def test_a_replica_that_cannot_report_tells_the_others_what_waits(new_replica):
    first, second = new_replica(), new_replica()
    decide(first, 3)
    Holding(first.data).note(4)
    first.tell()
    [note] = second.notes.all()
    assert (note.state.release, note.state.waiting, first.notes.all()) == (4, 3, ())


def test_a_stranger_gets_nothing_that_it_can_read_and_cannot_pretend_to_take_it(new_replica):
    seen = []

    def stranger(environ, start_response):
        seen.append(environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"])))
        start_response("200 OK", [])
        return [b"taken"]

    first, _ = new_replica(), new_replica(application=stranger)
    made = decide(first, 2)
    first.leave()
    assert (waiting(first), bool(seen), b"bad-1" in b"".join(seen)) == (made, True, False)


@pytest.mark.parametrize("key, name", [(b"guess", "0" * 32 + ".denied"), (b"shared", "../release.json")])
def test_only_segments_are_taken_and_only_from_a_replica(new_replica, key, name):
    replica, packed = new_replica(), Key(key).pack(Parcel("other", segments=(Segment(name, 0, b"x"),)))
    headers = {STAMP: Key(b"shared").stamp(len(packed))}
    assert httpx.post(replica.url, content=packed, headers=headers, trust_env=False).status_code == 403
    assert not (replica.data.spool / name).exists()
