"""The course of a round: bets, the deal, insurance, the players, the dealer and the payout.

`open_round` and `answer` each change the table a little, and `advance` then plays on until
somebody must decide or the round is over.
"""

from blackjack_env.compiled.jit import inlined
from blackjack_env.engine import dealer, hands, payout, players, shoe
from blackjack_env.engine.players import EITHER_ANSWER, player_count, seat_on_turn
from blackjack_env.engine.records import BETTING, INSURING, OVER, PLAYING, REVEALED, Record
from blackjack_env.rules.layout import ACE, ACE_VALUE, BET, INSURE, PLAY, STICK, TWIST


@inlined
def open_round(table: Record, rules: Record) -> None:
    table.phase = BETTING
    table.stepped = table.brisk
    table.turn = 0
    if rules.cut_card:
        shoe.discard_round(table.shoe)
    for number in range(player_count(table)):
        seat = table.seats[number]
        seat.bet, seat.insured = 1, False
        seat.question, seat.legal = BET, (1 << rules.bet_count) - 1


@inlined
def answer(table: Record, rules: Record, action: int) -> bool:
    """Take the decision that the table waits for. Returns whether the action was legal."""
    if rules.dealer_takes_turns and table.dealers_turn:
        table.dealers_turn, table.dealer_moved = False, True
        if _dealer_is_due(table, rules):
            dealer.move(table, rules, action == TWIST)
        return True
    seat = seat_on_turn(table)
    legal = bool(seat.legal >> action & 1)
    action = action if legal else STICK
    table.stepped = True
    if rules.counting == REVEALED:
        for value in range(len(seat.revealed)):
            seat.revealed[value] = 0
    if table.phase == PLAYING:
        players.play(table, rules, seat, action)
        return legal
    if table.phase == BETTING:
        seat.bet = rules.bets[action]
    else:
        seat.insured = action == 1
    table.turn += 1
    return legal


@inlined
def advance(table: Record, rules: Record) -> None:
    if table.phase == BETTING and (table.turn == player_count(table) or not rules.bet_count):
        _deal(table, rules)
    if table.phase == INSURING and table.turn == player_count(table):
        table.phase, table.turn = PLAYING, 0
    if table.phase != PLAYING:
        return
    deciding = players.find_decision(table, rules)
    if deciding and not rules.dealer_takes_turns:
        return
    if _dealer_is_due(table, rules):
        if rules.dealer_takes_turns and table.dealer_decides:
            table.dealers_turn = True
            return
        _follow_script(table, rules, deciding)
    if not deciding or table.dealer.total > 21:
        _finish(table, rules)


@inlined
def _deal(table: Record, rules: Record) -> None:
    table.laid_count = 0
    for number in range(player_count(table)):
        seat = table.seats[number]
        seat.hand, seat.hand_count = 0, 1
        hands.clear(seat.hands[0])
        seat.hands[0].first = hands.deal_to(table, rules, seat.hands[0], number, True)
    dealer.take_upcard(table, rules)
    for number in range(player_count(table)):
        hands.deal_to(table, rules, table.seats[number].hands[0], number, True)
    dealer.take_hole_card(table, rules)
    insuring = rules.insurance and table.dealer.first == ACE
    table.phase, table.turn = (INSURING if insuring else PLAYING), 0
    for number in range(player_count(table)):
        table.seats[number].question = INSURE if insuring else PLAY
        table.seats[number].legal = EITHER_ANSWER if insuring else players.ONLY_STICK


@inlined
def _dealer_is_due(table: Record, rules: Record) -> bool:
    """He plays on when the players are done, and where he takes turns he answers each twist."""
    seat = seat_on_turn(table)
    hand = players.hand_in_play(rules, seat)
    if table.dealer.stuck or table.dealer.total > 21:
        return False
    if hand.stuck:
        return payout.needs_showdown(table, rules)
    return table.dealer.cards < hand.cards and seat.question != ACE_VALUE


@inlined
def _follow_script(table: Record, rules: Record, one_move: bool) -> None:
    while not table.dealer.stuck:
        dealer.move(table, rules, dealer.script_says_twist(table, rules))
        if one_move:
            return


@inlined
def _finish(table: Record, rules: Record) -> None:
    if table.dealer_decides and not (table.dealer_moved or table.brisk):
        table.dealers_turn = True  # an episode needs a step, though this one changes nothing
        return
    dealer.turn_cards_over(table, rules)
    payout.settle(table, rules)
    table.phase = OVER
