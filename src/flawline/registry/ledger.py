"""Moves the `champion` alias so that no race and no kill can part it from its history.

MLflow has no transactions and no compare-and-swap, but a registered model's name can be taken only
once. So the Nth move is four writes:

1. Claim it, by making a model named `NAME.move-N` that holds the move. One of any racers wins.
2. Set the alias.
3. Record the move, as the tag `flawline.move.N` of the real model.
4. Delete the claim.

Whoever finds a claim finishes it, so nobody waits for a process that has died.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from mlflow.entities.model_registry import RegisteredModel
from pydantic import ValidationError

from flawline.core.errors import FlawlineError
from flawline.registry.history import Move, Standing, succession
from flawline.registry.store import TAKEN, Store, unless, unless_missing

CHAMPION, CHALLENGER = "champion", "challenger"
MOVE_TAG = "flawline.move."
CLASH = "BAD_REQUEST"
"""What MLflow tells one of two processes that write the same row at the same moment."""
ATTEMPTS = 5


class Claim(NamedTuple):
    number: int
    move: Move


@dataclass(frozen=True)
class State:
    """The aliases and the moves at one moment."""

    champion: int | None = None
    challenger: int | None = None
    recorded: dict[int, Move] = field(default_factory=dict)
    claim: Claim | None = None

    @property
    def last_number(self) -> int:
        return max(self.recorded, default=0)

    @property
    def history(self) -> list[Move]:
        """The moves that have taken effect, recorded yet or not. They end at `champion`."""
        moves = [self.recorded[number] for number in sorted(self.recorded)]
        claim = self.claim
        if claim and claim.number > self.last_number and claim.move.version == self.champion:
            moves.append(claim.move)
        expected = moves[-1].version if moves else None
        if expected != self.champion:
            moves.append(Move.by_hand(expected, self.champion))
        return moves

    @property
    def standing(self) -> Standing | None:
        """How the champion came to be it."""
        return None if self.champion is None else succession(self.history)[-1].standing

    @property
    def unfinished(self) -> Move | None:
        """A move that is under way, or was cut short. A claim that came too late is not one."""
        if not self.claim:
            return None
        number, move = self.claim
        return move if self.recorded.get(number, move) == move else None

    @property
    def finished(self) -> list[Move]:
        return [move for move in self.recorded.values() if move != self.unfinished]


class Ledger:
    def __init__(self, store: Store) -> None:
        self._store, self._name = store, store.name

    def model(self) -> RegisteredModel | None:
        return self._find(self._name)

    def read(self) -> State:
        model = self.model()
        while model:
            recorded = {
                int(key.removeprefix(MOVE_TAG)): _parse(text, f"the tag {key} of {model.name}")
                for key, text in model.tags.items()
                if key.startswith(MOVE_TAG) and key.removeprefix(MOVE_TAG).isdecimal()
            }
            last = max(recorded, default=0)
            claim = self._find_claim(last + 1) or self._find_claim(last)
            # If the model is still the same, the claim was seen together with it.
            before, model = model, self.model()
            if model and (model.tags, model.aliases) == (before.tags, before.aliases):
                aliases = {alias: int(version) for alias, version in model.aliases.items()}
                return State(aliases.get(CHAMPION), aliases.get(CHALLENGER), recorded, claim)
        return State()

    def settle(self) -> State:
        """Finish what is unfinished, record a move by hand, and return a state with neither."""
        for _ in range(ATTEMPTS - 1):
            with unless(CLASH):
                return self._settle()
        return self._settle()

    def make(self, move: Move, after: State) -> bool:
        """Make `move` the next after a settled state. Return False if another move came first."""
        number = after.last_number + 1
        self._stake(Claim(number, move))
        won = self.settle().recorded.get(number) == move
        if not won:
            with unless(CLASH):
                self._drop_claim(number)
        return won

    def point(self, alias: str, version: int | None) -> None:
        if version is None:
            self._store.client.delete_registered_model_alias(self._name, alias)
        else:
            self._store.client.set_registered_model_alias(self._name, alias, str(version))

    def _settle(self) -> State:
        while True:
            state = self.read()
            if state.claim:
                if state.claim.number > state.last_number:
                    # If its version has been deleted since, the move lapses.
                    with unless_missing():
                        self._finish(state.claim, state)
                self._drop_claim(state.claim.number)
            elif unrecorded := state.history[len(state.recorded) :]:
                self._stake(Claim(state.last_number + 1, unrecorded[0]))
            else:
                return state

    def _stake(self, claim: Claim) -> None:
        # As its description, since a reader may see a model that is being deleted without its tags.
        with unless(TAKEN):
            self._store.client.create_registered_model(
                self._claim_name(claim.number),
                {"about": "A move that is under way. `flawline promote` finishes it."},
                description=claim.move.model_dump_json(),
            )

    def _finish(self, claim: Claim, state: State) -> None:
        number, move = claim
        if state.champion != move.version and move.action != "by hand":
            if state.champion == move.previous:
                self._point_champion(claim)
            else:  # a person has moved it since, and their word is the later one
                move = Move.by_hand(move.previous, state.champion)
        if state.challenger is not None and state.challenger == move.version:
            self.point(CHALLENGER, None)
        tag = f"{MOVE_TAG}{number:06d}"
        self._store.client.set_registered_model_tag(self._name, tag, move.model_dump_json())

    def _point_champion(self, claim: Claim) -> None:
        """Set the alias. A write that was held up may land after later moves: restore those."""
        while True:
            self.point(CHAMPION, claim.move.version)
            state = self.read()
            if state.claim and state.claim.number > max(claim.number, state.last_number):
                claim = state.claim
            elif state.last_number > claim.number:
                claim = Claim(state.last_number, state.recorded[state.last_number])
            else:
                return

    def _claim_name(self, number: int) -> str:
        return f"{self._name}.move-{number}"

    def _find_claim(self, number: int) -> Claim | None:
        holder = self._find(self._claim_name(number))
        if not holder:
            return None
        return Claim(number, _parse(holder.description or "", f"the model {holder.name}"))

    def _drop_claim(self, number: int) -> None:
        with unless_missing():
            self._store.client.delete_registered_model(self._claim_name(number))

    def _find(self, name: str) -> RegisteredModel | None:
        if self._store.exists:
            with unless_missing():
                return self._store.client.get_registered_model(name)
        return None


def _parse(text: str, where: str) -> Move:
    try:
        return Move.model_validate_json(text)
    except ValidationError as error:
        raise FlawlineError(
            f"MLflow: {where} was edited, or is from a later flawline; restore it, or upgrade"
        ) from error
