"""Both solvers give what clingo gives, on random stratified programs."""

import json
import random
import re

import clingo

from flowx_rules.datalog import Database, RuleFile, load_program

VALUES = [-2, 0, 1, 2, 3, "a", "b"]
LEVELS = {"e0": 0, "e1": 0, "e2": 0, "p0": 1, "p1": 1, "q0": 2, "q1": 2, "r0": 3}


class RandomProgram:
    """Each condition is a pair: as we write it, and as clingo does."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.arity = {name: self.random.choice([0, 1, 1, 2, 2, 2, 2, 3]) for name in LEVELS}
        self.facts = {
            name: {tuple(self.random.choices(VALUES, k=arity)) for _ in range(1 if LEVELS[name] else 14)}
            for name, arity in self.arity.items()
            if not LEVELS[name] or self.random.random() < 0.3
        }
        self.rules = [self.rule(name) for name in LEVELS if LEVELS[name] for _ in range(self.random.randint(1, 3))]

    def term(self, names):
        if names and self.random.random() < 0.85:
            return self.random.choice(names)
        return json.dumps(self.random.choice(VALUES))

    def expression(self, names):
        """Reduced modulo 4, so that recursion through it ends."""
        return f"({self.term(names)} {self.random.choice('+-*/%')} {self.term(names)}) % 4"

    def atom(self, below, names):
        name = self.random.choice([name for name in LEVELS if LEVELS[name] < below])
        return f"{name}({', '.join(self.term(names) for _ in range(self.arity[name]))})"

    def comparison(self, names):
        return f"{self.term(names)} {self.random.choice(['=', '!=', '!=', '<', '<=', '>', '>='])} {self.term(names)}"

    def aggregate(self, level, bound, target):
        inner = [self.atom(level, [*bound[:1], "I", "J", "_"]) for _ in range(self.random.randint(1, 2))]
        local = sorted(set(re.findall("[IJ]", "".join(inner))))
        numbers = iter(range(9))
        theirs = [re.sub("_", lambda _: f"U{next(numbers)}", atom) for atom in inner]
        counted = ", ".join(["0", *local, *re.findall(r"U\d", "".join(theirs))])
        if self.random.random() < 0.3:
            extra = self.random.choice([self.comparison(local + bound), "!" + self.atom(level, [*local, "_"])])
            inner, theirs = [*inner, extra], [*theirs, extra]
        ours, theirs = ", ".join(inner), ", ".join(theirs)
        if not local or self.random.random() < 0.5:
            return f"{target} = count : {{ {ours} }}", f"{target} = #count {{ {counted} : {theirs} }}"
        function = self.random.choice(["min", "max"])
        return (
            f"{target} = {function} {local[0]} : {{ {ours} }}",
            f"{target} = #{function} {{ {local[0]} : {theirs} }}, {target} != #inf, {target} != #sup",
        )

    def rule(self, name):
        level, chance = LEVELS[name], self.random.random
        body = [self.atom(level + 1, ["X", "Y", "Z", "_"]) for _ in range(self.random.randint(1, 3))]
        bound = sorted(set(re.findall("[XYZ]", "".join(body))))
        if chance() < 0.25:
            sides = ["V", self.expression(bound) if chance() < 0.7 else self.term(bound)]
            self.random.shuffle(sides)
            body.append(" = ".join(sides))
            bound.append("V")
        if chance() < 0.15:
            body.append(self.atom(level + 1, [*bound, self.expression(bound)]))
        if chance() < 0.3:
            body.append("!" + self.atom(level, [*bound, "_"]))
        pairs = [(condition, condition) for condition in body]
        for target in "MN":
            if chance() < 0.2:
                pairs.append(self.aggregate(level, bound, target))
                bound.append(target)
        if chance() < 0.3:
            pairs.append((self.comparison(bound),) * 2)
        head = [self.expression(bound) if chance() < 0.1 else self.term(bound) for _ in range(self.arity[name])]
        return f"{name}({', '.join(head)})", pairs

    def database(self, engine, shuffled=False):
        lines = [f".decl {name}({', '.join(f'C{n}' for n in range(arity))})" for name, arity in self.arity.items()]
        for head, pairs in self.rules:
            body = [ours for ours, _ in pairs]
            lines.append(f"{head} :- {', '.join(self.random.sample(body, len(body)) if shuffled else body)}.")
        program = load_program([RuleFile("random.dl", "\n".join(lines))])
        return Database(program, {name: rows.copy for name, rows in self.facts.items()}, engine)

    def solve_with_clingo(self):
        lines = [f"{name}({', '.join(map(json.dumps, row))})." for name, rows in self.facts.items() for row in rows]
        lines += [f"{head} :- {', '.join(theirs for _, theirs in pairs)}." for head, pairs in self.rules]
        text = re.sub("!(?!=)", "not ", "\n".join(lines)).replace("%", "\\")
        # clingo simplifies `X + 0` and `X * 1` to `X` even when X is text; dividing by one first keeps them undefined.
        text = re.sub(r"\b([A-Z]) ([-+*]) ", r"(\1/1) \2 ", text)
        text = re.sub(r" ([-+*]) ([A-Z])\b", r" \1 (\2/1)", text)
        control = clingo.Control(["--warn=none"])
        control.add("base", [], text)
        control.ground([("base", [])])
        model = {name: set() for name in LEVELS}
        with control.solve(yield_=True) as answers:
            for symbol in next(iter(answers)).symbols(atoms=True):
                values = [a.number if a.type == clingo.SymbolType.Number else a.string for a in symbol.arguments]
                model[symbol.name].add(tuple(values))
        return model


def solve_with_database(database):
    return {name: database.rows(name) for name in LEVELS}


def test_solver_equals_clingo(engine):
    derived = 0
    for seed in range(200):
        program = RandomProgram(seed)
        expected = program.solve_with_clingo()
        assert solve_with_database(program.database(engine)) == expected, f"seed {seed}"
        derived += sum(len(expected[name]) for name in LEVELS if LEVELS[name])
    assert derived > 1_000


def test_order_of_conditions_changes_nothing():
    for seed in range(200, 300):
        program = RandomProgram(seed)
        expected = solve_with_database(program.database("compiled"))
        assert solve_with_database(program.database("compiled", shuffled=True)) == expected, f"seed {seed}"


def test_every_row_has_a_well_founded_proof_and_every_other_a_reason():
    def check(node, above):
        assert node not in above
        if node.kind in ("derived", "supplied"):
            assert node.row in model[node.relation]
        if node.kind == "derived":
            assert len(node.premises) == len(node.rule.body)
        for premise in node.premises:
            check(premise, [*above, node])

    for seed in range(300, 400):
        program = RandomProgram(seed)
        database, model = program.database("compiled"), program.solve_with_clingo()
        for name, rows in model.items():
            for row in rows:
                check(database.prove(name, row), [])
            row = tuple(program.random.choices(VALUES, k=program.arity[name]))
            assert (database.explain_absence(name, row).holds is not None) == (row in rows)
