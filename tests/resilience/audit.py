"""Holds a registry to the ledger of what it acknowledged."""

from collections import Counter, defaultdict

from .workload import SWEEP_SIZE

STAGES = ["corpus", "preprocessed", "encoded", "model", "run"]


def _none(offenders, what):
    offenders = list(offenders)
    assert not offenders, f"{len(offenders)} {what}, such as {offenders[0]}"


def _all(client, path):
    page = client.call("GET", f"{path}?limit=1000")
    yield from page["items"]
    while page["next"]:
        page = client.call("GET", f"{path}?limit=1000&cursor={page['next']}")
        yield from page["items"]


def _by_id(items):
    return {item["id"]: item for item in items}


def _check_chains(nodes, checkpoints):
    children = defaultdict(list)
    for node in nodes.values():
        for parent in node["parents"].values():
            children[parent].append(node["id"])
    _none(children.keys() - nodes.keys(), "parents are missing")
    _none(
        (id for id, node in nodes.items() if node["kind"] in STAGES[:-1] and not children[id]),
        "chains end early",
    )

    def models_of(corpus):
        return children[children[children[corpus][0]][0]]

    sweeps = [id for id, n in nodes.items() if n["config"].get("content_id", "")[:6] == "sweep-"]
    _none((id for id in sweeps if len(models_of(id)) != SWEEP_SIZE), "sweeps are partial")
    _none(
        {id for id, node in nodes.items() if node["kind"] == "checkpoint"} ^ checkpoints.keys(),
        "checkpoints are half written",
    )


def _check_checkpoints(ledger, checkpoints):
    # Undoing an equivalence makes those invalid that rested on it.
    either = {"invalid": None} if ledger.equivalences else {}
    _none(
        (
            reply
            for id, (_, reply) in ledger.checkpoints.items()
            if checkpoints.get(id, {}) | either != reply | either
        ),
        "checkpoints are lost or changed",
    )
    uris = Counter(checkpoint["uri"] for checkpoint in checkpoints.values())
    _none((uri for uri, count in uris.items() if count > 1), "checkpoints were stored twice")
    _none(ledger.refused_uris & uris.keys(), "refused checkpoints were stored")
    _none({*ledger.journaled.values()} - uris.keys(), "records of journals are lost")


def _check_equivalences(ledger, stored):
    states = {id: "undone" if it["undone"] else "made" for id, it in stored.items()}
    _none(ledger.equivalences.items() - states.items(), "equivalences or their undoing are lost")


def _check_claims(ledger, claims):
    _none((id for id in ledger.ended if not claims[id]["ended"]), "ends in journals are lost")
    _none(
        (id for id, it in claims.items() if it["detail"] == "its journal has no end"),
        "ends of separate attempts are lost",
    )
    _none(ledger.claims.keys() - claims.keys(), "claims are lost")
    _none((id for id, t in ledger.expiries.items() if claims[id]["expires"] < t), "beats are lost")
    _none((id for id, o in ledger.outcomes.items() if claims[id]["outcome"] != o), "ends are lost")
    _none(
        (
            claim
            for claim in claims.values()
            if claim["outcome"] == "taken_over"
            and claim["detail"] != claim["holder"]
            and claim["ended"] < claim["expires"]
        ),
        "live claims were taken over",
    )


def _twins(nodes):
    """For each contested run, its variants."""
    by_seed = defaultdict(list)
    for id, run in nodes.items():
        model = nodes[run["parents"]["model"]]["config"] if run["kind"] == "run" else {}
        if "variant" in model:
            by_seed[model.get("seed")].append(id)
    return {run: twins for twins in by_seed.values() for run in twins}


def _check_writers_by_history(events, checkpoints, claims, twins):
    """While an equivalence is in force, the variants of a run have one writer between them."""
    holding, unseen, are_equivalent = {}, set(checkpoints), False
    for event in events:
        node, action, claim = event["node"], event["action"], event["detail"].get("claim")
        checkpoint = checkpoints.get(node) if action == "node.created" else None
        if checkpoint:
            claim = checkpoint["claim"]
            unseen.discard(node)
        if claim and claims[claim]["separate"]:
            assert action != "claim.taken" and not claims[claim]["live"], event
        elif checkpoint:
            assert holding.get(checkpoint["run"]) == claim, f"two writers: {event}"
        elif action == "claim.taken":
            assert holding.setdefault(node, claim) == claim, f"two claims at once: {event}"
        elif action == "claim.ended":
            assert holding.pop(node) == claim, event
        elif action.startswith("equivalence."):
            are_equivalent = action == "equivalence.made"
            if not are_equivalent:  # It ends the claims that rested on it, with no event for each.
                reason = event["detail"]["equivalence"][:12]
                holding = {
                    k: v for k, v in holding.items() if reason not in str(claims[v]["detail"])
                }
        for run in holding if are_equivalent else ():
            assert len(holding.keys() & twins.get(run, ())) < 2, f"equivalent writers: {event}"
    _none(unseen, "checkpoints are not in the history")


def _check_writers_by_clock(ledger):
    """Trusts no record: once a later claim was granted, an earlier one's writes must be refused."""
    spans = defaultdict(list)
    for asked, granted, claim in ledger.claims.values():
        spans[claim["node"]].append((asked, granted))
    _none(
        (
            reply
            for sent, reply in ledger.checkpoints.values()
            for asked, granted in spans[reply["run"]]
            if ledger.claims[reply["claim"]][1] < asked and granted < sent
        ),
        "checkpoints were accepted from a second writer",
    )


def audit(endpoint, workload):
    client, ledger = endpoint.client(120), workload.ledger
    nodes = _by_id(_all(client, "/v1/nodes"))
    claims = _by_id(client.attempts())
    runs = {claim["node"] for claim in claims.values()}
    checkpoints = _by_id(found for run in runs for found in client.checkpoints(run=run))
    names = {name["name"]: name["id"] for name in _all(client, "/v1/names")}

    _none(ledger.nodes - nodes.keys(), "nodes are lost")
    _none(ledger.names.items() - names.items(), "names are lost")
    _none(ledger.invalidations - _by_id(client.invalidations()).keys(), "invalidations are lost")
    _check_chains(nodes, checkpoints)
    _check_checkpoints(ledger, checkpoints)
    _check_claims(ledger, claims)
    _check_equivalences(ledger, _by_id(client.equivalences()))
    _check_writers_by_history(_all(client, "/v1/events"), checkpoints, claims, _twins(nodes))
    _check_writers_by_clock(ledger)
    print(endpoint.command("verify", "--timeout", "600"), end="")

    takeovers = sum(claim["outcome"] == "taken_over" for claim in claims.values())
    print(
        f"{workload.acknowledged.total()} writes acknowledged, and none lost: {len(nodes)} nodes, "
        f"{len(checkpoints)} checkpoints, {len(claims)} claims, {takeovers} takeovers, "
        f"{len(ledger.refused_uris)} late writers refused, {len(ledger.abandoned)} calls abandoned"
    )
    if ledger.journaled:
        separate = sum(claim["separate"] for claim in claims.values())
        print(
            f"{len(ledger.journaled)} records by leases, {separate} separate attempts, "
            f"{len(ledger.equivalences)} equivalences"
        )
