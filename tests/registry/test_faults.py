"""Races, kills and outages, on SQLite and on a real `mlflow server` with artifacts in real S3.

With FLAWLINE_TESTS_THOROUGH=1 every case runs on both stores, a rival cuts in before every read
too, and the server is killed before every write of a promotion. That takes minutes.
"""

import multiprocessing
import os
import signal
import threading
import uuid
from contextlib import contextmanager
from http.server import HTTPServer, SimpleHTTPRequestHandler
from itertools import count
from types import SimpleNamespace

import mlflow.pyfunc
import pytest
from builders import frame, free_port, make_bundle
from papers import write_evidence
from servers import mlflow_server, s3_server

from flawline.core.errors import FlawlineError
from flawline.core.params import GateParams
from flawline.registry.history import Move
from flawline.registry.ledger import MOVE_TAG
from flawline.registry.store import Store, mlflow_faults
from flawline.registry.versions import Registry
from flawline.steps.gate import gate
from flawline.steps.promote import promote, rollback
from flawline.steps.register import register
from flawline.steps.status import status

THOROUGH = bool(os.environ.get("FLAWLINE_TESTS_THOROUGH"))
WRITES = ("create_", "set_", "delete_", "update_", "log_")
JOBS = ["register", "promote", "rollback"]
STORES = ["sqlite", "server"]
GAINS = {"first": 0, "second": 1, "third": 1.1}
# Forked, since a new interpreter takes seconds to import MLflow.
processes = multiprocessing.get_context("fork")


@pytest.fixture(scope="module")
def papers(tmp_path_factory, dataset):
    """For each of three bundles, what `register` takes. The later two beat the first."""
    root, folders = tmp_path_factory.mktemp("papers"), {}
    for name, gain in GAINS.items():
        bundle = make_bundle(root / name, gain=gain)
        evidence = write_evidence(bundle, dataset, root / f"{name}.e")
        gate(evidence, root / f"{name}.d", GateParams(), root / "first.e")
        folders[name] = (bundle, evidence, root / f"{name}.d")
    return folders


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    root = tmp_path_factory.mktemp("servers")
    with s3_server(root / "s3") as s3, mlflow_server(root / "mlflow", s3) as tracking:
        yield SimpleNamespace(s3=s3, tracking=tracking)


@pytest.fixture(scope="module")
def sites():
    return {}


@pytest.fixture
def site(request, store, sites, tmp_path_factory, papers, monkeypatch):
    if store == "server":
        monkeypatch.setenv("MLFLOW_TRACKING_URI", request.getfixturevalue("servers").tracking.url)
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "120")  # the machine may be busy
    if store not in sites:
        sites[store] = Site(tmp_path_factory.mktemp("project"), papers)
    return sites[store]


on_both = pytest.mark.parametrize("store", STORES)
on_one = on_both if THOROUGH else pytest.mark.parametrize("store", ["sqlite"])
each_job = pytest.mark.parametrize(
    ("store", "name"),
    [(s, job) for s in STORES for job in JOBS if THOROUGH or s == "sqlite" or job == "promote"],
)


class Site:
    def __init__(self, project, papers):
        self.project, self.papers = project, papers
        self._original = self.open("original")
        for folders in papers.values():
            register(*folders, self._original)
        self._versions = [
            self._original.store.client.get_model_version("original", number) for number in "123"
        ]

    def open(self, name):
        return Registry(Store(self.project, name))

    def fresh(self, versions=3, champions=1):
        """A model of its own for each case, made by copying, which is quicker than registering."""
        registry = self.open(uuid.uuid4().hex)
        client = registry.store.client
        client.create_registered_model(registry.name)
        for stored in self._versions[:versions]:
            client.create_model_version(registry.name, stored.source, stored.run_id, stored.tags)
        for number in range(1, champions + 1):
            move = Move(action="promote", previous=number - 1 or None, version=number, reason="")
            client.set_registered_model_tag(
                registry.name, f"{MOVE_TAG}{number}", move.model_dump_json()
            )
        client.set_registered_model_alias(registry.name, "champion", str(champions))
        if versions > champions:
            client.set_registered_model_alias(registry.name, "challenger", str(versions))
        return registry

    def watched(self, registry, around, calls=WRITES):
        """Return another view of a registry, in which `around(n, call)` makes the nth call."""
        other, counter = self.open(registry.name), count()
        client = other.store.client

        class Client:
            def __getattr__(self, name):
                method = getattr(client, name)
                if not name.startswith(calls):
                    return method
                return lambda *a, **k: around(next(counter), lambda: method(*a, **k))

        other.store.client = Client()
        return other

    def interrupted(self, registry, nth, event, calls=WRITES):
        def around(number, call):
            if number == nth:
                event()
            return call()

        return self.watched(registry, around, calls)

    def job(self, name):
        """Return a registry, a step on it, and the moves that it must end with."""
        before = [(None, 1)]
        if name == "register":
            folders = self.papers["second"]
            return self.fresh(versions=1), lambda registry: register(*folders, registry), before
        if name == "promote":
            return self.fresh(versions=2), promote, [*before, (1, 2)]
        return self.fresh(champions=3), rollback, [*before, (1, 2), (2, 3), (3, 2)]


def sound_moves(registry):
    """Check that the history is one chain that ends at a loadable champion, and return it."""
    found = registry.ledger.read()
    moves = [(move.previous, move.version) for move in found.history]
    assert [start for start, _ in moves] == [None, *(end for _, end in moves[:-1])]
    assert "by hand" not in [move.action for move in found.history]
    aliased = registry.store.client.get_model_version_by_alias(registry.name, "champion")
    assert int(aliased.version) == found.champion == moves[-1][1]
    assert registry.fetch_bundle(registry.champion(found)).manifest.id == aliased.tags["bundle"]
    return moves


def assert_done(registry, name, moves):
    assert sound_moves(registry) == moves
    (model,) = registry.store.client.search_registered_models(f"name LIKE '{registry.name}%'")
    assert len(registry.versions()) == (3 if name == "rollback" else 2)
    assert int(model.aliases.get("challenger", 0)) == (2 if name == "register" else 0)
    if name == "register":
        registry.fetch_bundle(registry.require(2))


def exit_codes(*targets):
    children = [processes.Process(target=target) for target in targets]
    for child in children:
        child.start()
    for child in children:
        child.join()
    return [child.exitcode for child in children]


def killed_at(site, registry, nth, step):
    """Run a step in a process that is killed before its nth write, and return its exit code."""

    def die():
        os.kill(os.getpid(), signal.SIGKILL)

    return exit_codes(lambda: step(site.interrupted(registry, nth, die)))[0]


@each_job
def test_a_kill_before_any_write_leaves_a_job_that_a_rerun_finishes(site, name):
    for nth in count():
        registry, step, moves = site.job(name)
        code = killed_at(site, registry, nth, step)
        if code == 0:
            break
        assert code == -signal.SIGKILL
        assert sound_moves(registry) in (moves, moves[:-1])
        step(registry)
        assert_done(registry, name, moves)
    assert nth >= 4
    assert_done(registry, name, moves)


@each_job
def test_writes_that_are_sent_twice_count_once(site, name):
    """A client repeats a request whose answer was lost."""
    registry, step, moves = site.job(name)
    step(site.watched(registry, lambda _, call: (call(), call())[1]))
    assert_done(registry, name, moves)


def try_to_promote(registry, number):
    try:
        promote(registry, number)
    except FlawlineError as error:
        assert "void" in str(error)
        return False
    return True


@on_one
def test_of_two_promotions_one_wins_wherever_the_other_cuts_in(site):
    winners = set()
    for nth in count():
        registry, won = site.fresh(), {}

        def rival(registry=registry, won=won):
            won[3] = try_to_promote(registry, 3)

        won[2] = try_to_promote(
            site.interrupted(registry, nth, rival, "" if THOROUGH else WRITES), 2
        )
        if 3 not in won:
            break
        (winner,) = (number for number in won if won[number])
        assert sound_moves(registry) == [(None, 1), (1, winner)]
        winners.add(winner)
    assert winners == {2, 3}


@on_both
def test_of_two_processes_that_promote_at_once_one_wins(site):
    for _ in range(25 if THOROUGH else 1):
        registry, start = site.fresh(), processes.Barrier(2)

        def racer(number, registry=registry, start=start):
            ready = site.interrupted(registry, 0, lambda: start.wait(120))
            return lambda: os._exit(number if try_to_promote(ready, number) else 0)

        loser, winner = sorted(exit_codes(racer(2), racer(3)))
        assert (loser, sound_moves(registry)) == (0, [(None, 1), (1, winner)])


@on_one
def test_a_write_that_is_held_up_does_not_undo_later_moves(site):
    registry = site.fresh()
    overtake = lambda: promote(registry, 3, force=True, reason="in a hurry")  # noqa: E731
    promote(site.interrupted(registry, 1, overtake), 2)
    assert sound_moves(registry) == [(None, 1), (1, 2), (2, 3)]


@pytest.mark.parametrize("nth", [0, 1])
@on_one
def test_two_rollbacks_at_once_go_back_once(site, nth):
    registry, step, moves = site.job("rollback")
    step(site.interrupted(registry, nth, lambda: step(registry)))
    assert_done(registry, "rollback", moves)


@on_one
def test_a_move_to_a_version_that_is_deleted_meanwhile_lapses(site):
    registry = site.fresh()
    killed_at(site, registry, 1, lambda doomed: promote(doomed, 2))
    assert status(registry).unfinished.version == 2
    registry.store.client.delete_model_version(registry.name, "2")
    promote(registry, 3)
    assert sound_moves(registry) == [(None, 1), (1, 3)]


@contextmanager
def impatience():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        patch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "10")
        yield


OUTAGES = [("tracking", "promote", nth) for nth in (range(5) if THOROUGH else [2])] + THOROUGH * [
    ("tracking", "rollback", 2),
    ("tracking", "register", 4),
    ("s3", "register", 4),
]


@pytest.mark.parametrize("store", ["server"])
@pytest.mark.parametrize(("victim", "name", "nth"), OUTAGES)
def test_a_server_that_goes_away_leaves_a_job_that_a_rerun_finishes(
    site, servers, victim, name, nth
):
    registry, step, moves = site.job(name)
    server = getattr(servers, victim)
    with impatience(), pytest.raises(FlawlineError, match="MLflow"), mlflow_faults():
        step(site.interrupted(registry, nth, server.stop))
    server.start()
    assert sound_moves(registry) in (moves, moves[:-1])
    step(registry)
    assert_done(registry, name, moves)
    model = mlflow.pyfunc.load_model(f"models:/{registry.name}@champion")
    assert model.predict(frame(mark=80))[0]["bundle"] == registry.champion().bundle
    assert servers.s3.client.list_objects_v2(Bucket=servers.s3.bucket, Prefix="mlflow/")["Contents"]


@pytest.mark.parametrize("command", ["status", "promote", "rollback", "trace 1", "gate E --out d"])
def test_an_address_with_no_registry_is_an_error_and_never_no_champion(
    flawline, papers, monkeypatch, command
):
    arguments = [papers["second"][1] if word == "E" else word for word in command.split()]
    with impatience(), HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as not_mlflow:
        threading.Thread(target=not_mlflow.serve_forever, args=[0.01], daemon=True).start()
        for port in (free_port(), not_mlflow.server_port):
            monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{port}")
            message = flawline(*arguments, code=2).err
            assert "error: MLflow" in message
            assert "hunter2" not in message
        not_mlflow.shutdown()
