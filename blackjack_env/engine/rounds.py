"""The course of a round: bets, the deal, insurance, the players, the dealer and the payout.

A round is a chain of phases. Each function here carries out one phase and returns the next, until
somebody must decide or the round is over.

The code avoids branches that depend on the cards, because a processor cannot predict them. That is
why it uses `&` and `|` where `and` and `or` would do.
"""

from blackjack_env.compiled.jit import Record, inlined
from blackjack_env.engine import dealer, hands, payout, players, shoe
from blackjack_env.engine.players import EITHER_ANSWER, hand_in_play, player_count, seat_on_turn
from blackjack_env.engine.records import (
    ASK,
    DEAL,
    DEALER_ASKED,
    DEALER_DRAWS,
    OVER,
    PASS_TURN,
    PLAYER_ASKED,
    PLAYER_DRAWS,
    SETTLE,
)
from blackjack_env.layout import ACE, ACE_VALUE, BET, DEALER, INSURE, PLAY, TWIST


@inlined
def perform(table: Record, rules: Record, phase: int) -> int:
    """Carry out one automatic phase of a round, such as the deal, and return the next phase."""
    if phase == DEAL:
        return deal(table, rules)
    if phase == PLAYER_DRAWS:
        return player_draws(table, rules)
    if phase == ASK:
        return ask(table, rules)
    if phase == PASS_TURN:
        return pass_turn(table, rules)
    if phase == DEALER_DRAWS:
        return dealer_draws(table, rules)
    return settle(table, rules)


@inlined
def deal(table: Record, rules: Record) -> int:
    """Open a round and deal. If there are bets, first ask for them, and deal on a second call."""
    bets_are_in = table.turn == player_count(table) and table.seats[0].question == BET
    if not (rules.bet_count and bets_are_in):
        _open_round(table, rules)
        if rules.bet_count:
            return PLAYER_ASKED
    _deal_opening_cards(table, rules)
    if rules.insurance and table.dealer.first == ACE:
        return _offer_insurance(table)
    return players.ask(table, rules, table.seats[0], table.seats[0].hands[0])


@inlined
def answer(table: Record, rules: Record, action: int) -> int:
    """Apply the decision that the table is waiting for. An illegal action is played as 0."""
    if dealer.decides(table) and table.phase == DEALER_ASKED:
        table.dealer_moved = True
        if _dealer_is_due(table, rules) and table.dealer.total <= 21:
            if action == TWIST:
                return DEALER_DRAWS
            table.dealer.stuck = True
        return PASS_TURN
    seat = seat_on_turn(table)
    action *= seat.legal >> action & 1
    table.may_end = True
    if rules.cut_card:
        for value in range(len(seat.revealed)):
            seat.revealed[value] = 0
    if not rules.asks_questions or seat.question == PLAY:
        return players.play(table, rules, seat, action)
    if seat.question == ACE_VALUE:
        hands.fix_ace(seat.hands[0], action == 1)
        return ASK
    table.turn += 1
    if seat.question == INSURE:
        seat.insured = action == 1
        return _offer_insurance(table)
    seat.bet, seat.bet_index = rules.bets[action], action
    return PLAYER_ASKED if table.turn < player_count(table) else DEAL


@inlined
def player_draws(table: Record, rules: Record) -> int:
    """Deal a card to the hand in play, and see whether its player must be asked again."""
    seat = seat_on_turn(table)
    hand = hand_in_play(rules, seat)
    hands.deal_to(table, rules, hand, players.turn(table), True)
    phase = players.ask(table, rules, seat, hand)
    return pass_turn(table, rules) if rules.dealer_takes_turns and phase == PASS_TURN else phase


@inlined
def ask(table: Record, rules: Record) -> int:
    """Ask the current player for a move, unless the hand has no choice. Return the next phase."""
    seat = seat_on_turn(table)
    return players.ask(table, rules, seat, hand_in_play(rules, seat))


@inlined
def pass_turn(table: Record, rules: Record) -> int:
    """Give the turn to the next split hand, the next seat or the dealer.

    A dealer who takes turns gives it back to the player after each move.
    """
    seat = seat_on_turn(table)
    hand = hand_in_play(rules, seat)
    finished = (not rules.dealer_takes_turns) | (hand.stuck != 0)
    table.showdown |= finished & payout.needs_showdown(rules, hand)
    if rules.max_hands > 1 and seat.hand + 1 < seat.hand_count:
        seat.hand += 1
        return PLAYER_DRAWS
    if len(table.seats) > 1 and table.turn + 1 < table.players:
        table.turn += 1
        return ASK
    due, standing = _dealer_is_due(table, rules), table.dealer.total <= 21
    plays_on = standing & (not finished)
    if dealer.decides(table):
        # The dealer's episode needs at least one step, even if that step changes nothing.
        needs_a_step = not (plays_on or table.dealer_moved or table.ends_at_deal)
        if (due and standing) or needs_a_step:
            return DEALER_ASKED
        due = False
    draws = dealer.follow_script(table, rules, due)
    return SETTLE + draws * (DEALER_DRAWS - SETTLE) + (plays_on > draws) * (PLAYER_ASKED - SETTLE)


@inlined
def dealer_draws(table: Record, rules: Record) -> int:
    """Deal the dealer a card, and see who moves next."""
    dealer.draw(table, rules)
    if rules.dealer_takes_turns:
        return pass_turn(table, rules)
    return DEALER_DRAWS if dealer.follow_script(table, rules, table.dealer.stuck == 0) else SETTLE


@inlined
def settle(table: Record, rules: Record) -> int:
    """Pay the round, and set `needs_reset` if it was the last of its episode."""
    payout.pay(table, rules)
    table.needs_reset = True
    if rules.goal:
        seat = table.seats[0]
        seat.chips = min(seat.chips + round(seat.reward), rules.goal)
        table.needs_reset = (seat.chips == rules.goal) | (seat.chips < rules.least_bet)
    if rules.cut_card:
        table.needs_reset = table.dealt >= rules.cut_card or table.shoe.ran_out != 0
        if rules.cards_shown < 1:
            shoe.reveal(table, table.dealer.first)
        if rules.cards_shown < 2:
            shoe.reveal(table, table.hole)
    return OVER


@inlined
def _open_round(table: Record, rules: Record) -> None:
    """Shuffle if that is due, start a new episode if the last one ended, and clear the bets."""
    if table.needs_reset or not rules.cut_card:
        shoe.shuffle(table, rules)
    if table.needs_reset:
        table.needs_reset, table.steps = False, 0
        if rules.goal:
            table.seats[0].chips = table.opening_chips if table.opening_chips else rules.chips
    if rules.cut_card:
        for word in range(len(table.shoe.discarded)):
            table.shoe.discarded[word] = table.shoe.taken[word]
    table.may_end, table.turn = (len(table.laid) > 0) & table.ends_at_deal, 0
    for number in range(player_count(table)):
        seat = table.seats[number]
        seat.bet, seat.insured = 1, False
        seat.question, seat.legal = BET, (1 << rules.bet_count) - 1
        if rules.goal and rules.bet_count:
            seat.legal = players.affordable_bets(rules, seat)


@inlined
def _deal_opening_cards(table: Record, rules: Record) -> None:
    table.laid_count = table.turn = 0
    table.dealer_moved = table.showdown = False
    for number in range(player_count(table)):
        seat = table.seats[number]
        seat.hand, seat.hand_count = 0, 1
        hands.clear(seat.hands[0])
        seat.hands[0].first = hands.deal_to(table, rules, seat.hands[0], number, True)
    hands.clear(table.dealer)
    table.dealer.first = hands.deal_to(table, rules, table.dealer, DEALER, rules.cards_shown > 0)
    insuring = rules.insurance & (table.dealer.first == ACE)
    for number in range(player_count(table)):
        seat = table.seats[number]
        hands.deal_to(table, rules, seat.hands[0], number, True)
        seat.hands[0].opening_21 = seat.hands[0].total == 21
        seat.question = INSURE if insuring else PLAY
        seat.legal = EITHER_ANSWER if insuring else players.ONLY_STICK
    dealer.take_hole_card(table, rules)


@inlined
def _offer_insurance(table: Record) -> int:
    """Offer insurance to the seat on turn, or else to the next seat that has a bet."""
    while table.turn < player_count(table):
        if seat_on_turn(table).bet:
            return PLAYER_ASKED
        table.turn += 1
    table.turn = 0
    return ASK


@inlined
def _dealer_is_due(table: Record, rules: Record) -> bool:
    """Return True if the dealer must move now.

    The dealer plays once the players are done. A dealer who takes turns also answers each twist.
    """
    if not rules.dealer_takes_turns:
        return table.showdown != 0
    hand = table.seats[0].hands[0]
    owes_a_move = (hand.stuck == 0) & (table.dealer.cards < hand.cards)
    return ((table.showdown != 0) | owes_a_move) & (table.dealer.stuck == 0)
