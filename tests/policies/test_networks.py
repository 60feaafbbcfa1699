"""A network is read in one place, so every way to score it gives the same figure."""

import gymnasium
import numpy as np
import pytest
import torch
from torch import nn

import blackjack_env as bj
from blackjack_env.matchup import as_matchup
from blackjack_env.policies.networks import Network

ENV = "Blackjack-v1"
# The regrets of the logits [0, 16.5 - total], from a separate enumeration of Blackjack-v1.
SAMPLED, GREEDY = 0.0752249, 0.0327386


def logits():
    layer = nn.Linear(3, 2)
    with torch.no_grad():
        layer.weight.copy_(torch.tensor([[0.0, 0, 0], [-1, 0, 0]]))
        layer.bias.copy_(torch.tensor([0, 16.5]))
    return layer


class Net(nn.Module):
    """Its output is `body(logits layer, input)`."""

    def __init__(self, body):
        super().__init__()
        self.layer, self.body = logits(), body

    def forward(self, x):
        return self.body(self.layer, x)


class Masked(Net):
    def forward(self, x, mask):
        return self.body(self.layer(x), mask)


class OwnTrain(Net):
    def train(self):
        pytest.fail("Its training loop was called.")


class Embedded(nn.Module):
    def __init__(self):
        super().__init__()
        rows = torch.column_stack([torch.zeros(22), 16.5 - torch.arange(22)])
        self.totals = nn.Embedding.from_pretrained(rows, freeze=False)

    def forward(self, x):
        return self.totals(x[:, 0])


class CleanRLAgent(nn.Module):
    def __init__(self):
        super().__init__()
        self.critic, self.actor = nn.Linear(3, 1), logits()


def regret(policy, **options):
    return bj.solve(ENV).expected_return - bj.expected_return(ENV, policy, **options)


LOGITS = {
    "plain": logits(),
    "with a value": Net(lambda layer, x: (layer(x), x[:, :1])),
    "after a value": Net(lambda layer, x: (x[:, 0], layer(x))),
    "in a list": Net(lambda layer, x: [layer(x), x[:, 0]]),
    "in a dict": Net(lambda layer, x: {"logits": layer(x), "value": x[:, 0]}),
    "log_softmax(dim=0)": Net(lambda layer, x: layer(x).log_softmax(dim=0)),
    "squeezed": Net(lambda layer, x: layer(x).squeeze()),
    "one observation only": Net(lambda layer, x: layer(x[0] * torch.eye(3)[0])),
    "the first row": Net(lambda layer, x: layer(x)[0]),
    "a mask": Masked(lambda z, mask: z.masked_fill(~mask, -torch.inf)),
    "DataParallel": nn.DataParallel(logits()),
    "a mask in DataParallel": nn.DataParallel(Masked(lambda z, mask: z * mask)),
    "a float mask": Masked(lambda z, mask: z - 1e9 * (1 - mask)),
    "its own train": OwnTrain(lambda layer, x: layer(x)),
    "embedding": Embedded(),
    "batch norm": nn.Sequential(nn.BatchNorm1d(3, eps=1e-12), logits()),
}
PROBABILITIES = {
    "softmax(dim=0)": nn.Sequential(logits(), nn.Softmax(dim=0)),
    "softmax(dim=1)": nn.Sequential(logits(), nn.Softmax(dim=1)),
    "Bernoulli": Net(lambda layer, x: torch.distributions.Bernoulli(logits=layer(x)[:, 1:])),
    "Categorical": Net(lambda layer, x: torch.distributions.Categorical(logits=layer(x))),
}


@pytest.fixture(autouse=True)
def few_repeats(monkeypatch):
    monkeypatch.setattr("blackjack_env.policies.playing._REPEATS", 2**11)


@pytest.mark.parametrize("name", LOGITS)
def test_logits_are_greedy_or_sampled_and_the_result_says_which(name):
    greedy, sampled = (bj.solve(ENV).assess(LOGITS[name], stochastic=it) for it in (False, True))
    assert (greedy.regret, sampled.regret) == pytest.approx((GREEDY, SAMPLED), abs=1e-6)
    assert "greedily" in greedy.read_as and "greedily" in repr(greedy)
    assert sampled.read_as == "logits, sampled"
    assert LOGITS[name].training


@pytest.mark.parametrize("name", PROBABILITIES)
def test_probabilities_are_sampled_with_or_without_the_keyword(name):
    for stochastic in (False, True):
        found = bj.solve(ENV).assess(PROBABILITIES[name], stochastic=stochastic)
        assert found.regret == pytest.approx(SAMPLED, abs=1e-6)
        assert found.read_as == "probabilities"


@pytest.mark.parametrize("name", ["softmax(dim=0)", "Categorical", "with a value", "a mask"])
def test_the_gradient_reads_a_network_in_the_same_way(name):
    _, bias = bj.policy_gradient((LOGITS | PROBABILITIES)[name], ENV)
    assert bias.tolist() == pytest.approx([0.0382, -0.0382], abs=1e-4)


def test_a_network_that_normalises_its_input_plays_one_observation_at_a_time():
    net = Net(lambda layer, x: layer(19 * x / x.norm()))
    alone = regret(lambda obs: net(torch.tensor(obs).float()).argmax())
    assert regret(net) == alone < 0.5


@pytest.mark.parametrize(
    "policy",
    [
        lambda obs: [0, 16.5 - obs[0]],
        lambda observations, masks: np.outer(16.5 - observations[:, 0], [0, 1]),
        bj.per_observation(lambda obs, mask: np.array([0, 16.5 - obs[0]])),
        np.array([0, 1]) * (16.5 - np.arange(32))[:, None, None, None] * np.ones((32, 11, 2, 1)),
    ],
)
def test_the_keyword_samples_the_logits_of_a_function_or_a_table(policy):
    assert regret(policy, stochastic=True) == pytest.approx(SAMPLED, abs=1e-6)


def in_training(observations, masks):
    net = nn.Sequential(nn.BatchNorm1d(3), nn.Linear(3, 2, bias=False))
    net[1].weight.data = torch.tensor([[0.0, 0, 0], [-1, 0, 0]])
    return net(torch.tensor(observations).float()).argmax(dim=1)


@pytest.mark.parametrize(
    "policy",
    [
        lambda o, m: PROBABILITIES["softmax(dim=0)"](torch.tensor(o).float()).argmax(dim=1),
        lambda o, m: o[:, 0] / o[:, 0].max() < 0.8,
        lambda o, m: o[:, 0] < o[:, 0].mean(),
        in_training,
    ],
)
def test_a_function_that_mixes_the_rows_of_its_batch_is_refused(policy):
    for score in (bj.expected_return, bj.simulate, lambda *given: bj.collect_episodes(*given, 999)):
        with pytest.raises(bj.InputError, match=r"rest of the batch|more than 1 value"):
            score(ENV, policy)


def test_logits_that_mix_the_rows_of_a_functions_batch_are_refused():
    with pytest.raises(bj.InputError, match="rest of the batch"):
        regret(lambda o, m: np.outer(o[:, 0].mean() - o[:, 0], [0, 1]), stochastic=True)


class Remembers(Net):
    last = 0

    def forward(self, x):
        self.last = (self.last + x) / 2
        return self.layer(self.last)


@pytest.mark.parametrize(
    "net", [Net(lambda layer, x: nn.functional.dropout(layer(x), 0.1)), Remembers(None)]
)
def test_a_network_whose_outputs_vary_can_only_be_simulated(net):
    for exact in (regret, lambda it: bj.policy_gradient(it, ENV)):
        with pytest.raises(bj.InputError, match=r"samples or remembers.*self\.training"):
            exact(net)
    assert bj.simulate(ENV, net, 20, 0).rounds == 20


def test_a_network_that_detaches_its_output_has_no_gradient():
    with pytest.raises(bj.InputError, match=r"Remove detach\(\)"):
        bj.policy_gradient(Net(lambda layer, x: layer(x).detach()), ENV)


@pytest.mark.slow
def test_a_compiled_network_is_scored():
    assert regret(torch.compile(logits(), backend="eager")) == pytest.approx(GREEDY, abs=1e-6)


class Tempered(Net):
    def forward(self, x, temperature):
        return self.layer(x) / temperature


def follow_advice(policy, name="net", **options):
    """Return the code that ends the policy's error message, evaluated."""
    with pytest.raises(bj.InputError) as refusal:
        regret(policy, **options)
    code = str(refusal.value).rpartition("ass: ")[2]
    return eval(code, {name: policy, "np": np, "torch": torch, "bj": bj})


@pytest.mark.parametrize(
    "net, right",
    [
        (CleanRLAgent(), GREEDY),
        (Net(lambda layer, x: layer(x)[..., 1:].sigmoid()), SAMPLED),
        (Net(lambda layer, x: layer(x)[1].sigmoid()), SAMPLED),
        (Net(lambda layer, x: layer(x)[:, 1]), SAMPLED),
        (Masked(lambda z, mask: z[:, 1].sigmoid()), SAMPLED),
        (Net(lambda layer, x: (layer(x).softmax(-1), layer(x).log_softmax(-1))), SAMPLED),
        (Net(lambda layer, x: (layer(x), layer(x))), GREEDY),
        (Net(lambda layer, x: (layer(x).argmax(-1), x[:, 0])), GREEDY),
    ],
)
def test_the_wrapper_in_a_networks_error_works(net, right):
    assert regret(follow_advice(net)) == pytest.approx(right, abs=1e-6)


@pytest.mark.parametrize(
    "net, cause",
    [
        (Net(lambda layer, x: layer(x) * undefined), "NameError: name 'undefined'"),  # noqa: F821
        (Net(lambda layer, x: layer(x) * torch.nan), "diverged"),
        (Masked(lambda z, mask: z.masked_fill(mask, -1e9)), "True where an action is legal"),
        (Tempered(None), "needs temperature"),
        (logits().state_dict(), "load_state_dict"),
        (nn.Linear(3, 5), r"2 numbers .* It returned the shape \(1, 5\)"),
    ],
)
def test_a_networks_error_gives_the_cause(net, cause):
    with pytest.raises(bj.InputError, match=cause) as refusal:
        regret(net)
    assert "the env" not in str(refusal.value)


@pytest.mark.parametrize(
    "critic",
    [
        Net(lambda layer, x: (layer(x), x[:, :1])),
        Net(lambda layer, x: x[0]),
        lambda obs: obs[0],
        lambda batch: batch[:, 0],
        lambda x: x.float()[..., 0],
    ],
)
def test_a_critic_is_read_from_any_framework(critic):
    shown = bj.solve(ENV).observations
    network = Network(critic, as_matchup(gymnasium.make(ENV)).interface, "critic")
    assert network.outputs(shown).tolist() == shown[:, 0].tolist()


def test_a_second_parameter_that_may_be_a_memory_is_not_guessed():
    class WithState(Net):
        def forward(self, x, state=None):
            return self.layer(x), state

    assert regret(follow_advice(WithState(None))) == pytest.approx(GREEDY, abs=1e-6)


def sampled_by_hand(observations, masks):
    twists = 1 / (1 + np.exp(observations[:, 0] - 16.5))
    return np.column_stack([1 - twists, twists])


@pytest.mark.parametrize(
    "net, stochastic", [(PROBABILITIES["softmax(dim=0)"], False), (LOGITS["with a value"], True)]
)
def test_every_way_to_score_reads_a_network_alike(net, stochastic):
    ways = {
        lambda it, **more: bj.simulate(ENV, it, 500, 0, **more): "mean",
        lambda it, **more: bj.collect_episodes(ENV, it, 99, 0, **more): "probabilities",
        lambda it, **more: bj.strategy_chart(it, ENV, **more).assessment: "regret",
    }
    for way, figure in ways.items():
        found, right = way(net, stochastic=stochastic), way(sampled_by_hand)
        assert getattr(found, figure) == pytest.approx(getattr(right, figure), abs=1e-6)
        assert found.read_as == ("logits, sampled" if stochastic else "probabilities")


@pytest.mark.filterwarnings("ignore:.*illegal")
def test_a_rival_is_read_in_the_same_way():
    def against(player):
        return bj.solve("twist", seat="dealer", opponent=player).expected_return

    def legal_by_hand(observations, masks):
        return np.where(masks[:, 1:], sampled_by_hand(observations, masks), [1, 0])

    mixing = Net(lambda layer, x: layer(x[..., :3]).softmax(dim=0))
    sampling = bj.as_policy(Net(lambda layer, x: layer(x[:, :3])), stochastic=True)
    assert [against(mixing), against(sampling)] == pytest.approx([against(legal_by_hand)] * 2)


def test_a_policy_that_was_made_greedy_is_not_sampled_in_silence():
    with pytest.raises(bj.InputError, match="as_policy with stochastic=True"):
        regret(bj.as_policy(logits(), ENV), stochastic=True)
    sampling = bj.as_policy(logits(), ENV, stochastic=True)
    assert regret(sampling, stochastic=True) == pytest.approx(SAMPLED, abs=1e-6)
