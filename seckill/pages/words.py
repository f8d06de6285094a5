"""Lists the sentences that the pages' scripts can show.

They are here so that Django's catalogue translates them. A script fills in each {name}.
"""

from django.utils.translation import gettext_lazy as _

STATE_NAMES = {
    "scheduled": _("Coming soon"),
    "open": _("On sale"),
    "entering": _("Taking entries"),
    "drawing": _("Being drawn"),
    "drawn": _("Draw over"),
    "sold_out": _("Sold out"),
    "paused": _("Paused"),
    "ended": _("Ended"),
    "draft": _("Draft"),
}

_REFUSALS = {
    "sold_out": _("Sold out. Units that are not paid for come back on sale."),
    "not_enough_stock": _("Fewer units are left than you asked for. Try a smaller quantity."),
    "not_started": _("The sale has not started yet."),
    "paused": _("The sale is paused. Try again in a moment."),
    "ended": _("The sale has ended."),
    "limit_reached": _("That is more than one buyer may have in this sale."),
    "by_campaign": _(
        "Your last try was refused: it was more than one buyer may have in the whole campaign."
    ),
    "too_many_places": _("You have left this waiting room too often to join it again."),
    "not_eligible": _("Your last try was refused: this account was not allowed to buy here."),
    "rate_limited": _("That was too many tries. Wait a moment, then try again."),
    "unauthenticated": _("Your sign-in has expired. Sign in again to buy, or to see your orders."),
    "invalid_transition": _("This order can no longer be changed."),
    "checkout_refused": _("This order cannot be paid that way. Try another, or ask the shop."),
    "invalid_request": _("That is not valid. Check what you entered."),
    "rejected": _("Your order could not be stored, and nothing was bought. Please try again."),
    "idempotency_key_reused": _("An earlier try of yours went through. Fetching its order…"),
    # The page itself gives the next refusals, and the server never sends them.
    "bad_token": _(
        "Your sign-in was not accepted. Sign in again, or tell the shop if this repeats."
    ),
    "earlier_order": _(
        "An earlier order of yours was found, and nothing new was bought. Press the button to buy."
    ),
    "changed_elsewhere": _(
        "You changed your choice in another tab or on another device, so this page has stopped. "
        "Press the button to go on here."
    ),
    "price_changed": _("The price has changed. Press the button to buy at the new price."),
    "no_choice": _("Choose one first."),
    "no_place": _("Your wait was stopped: its place had been given up, or lost."),
    "interrupted": _("We lost touch for a while, and stopped. Press the button to go on."),
    "unanswered": _(
        "Your last try got no answer. If it won, its order will show here. "
        "Trying again cannot buy twice."
    ),
}

WORDS = {
    **{f"state_{state}": name for state, name in STATE_NAMES.items()},
    **{f"refused_{code}": text for code, text in _REFUSALS.items()},
    "unknown": _("Your last try did not work. Please try again."),
    "gone": _("This sale no longer exists."),
    "out_of_touch": _("No answer from the shop. What you see may be out of date."),
    "orders_out_of_touch": _("Your orders cannot be read just now."),
    "starts_in": _("Starts in"),
    "ends_in": _("Ends in"),
    "draw_in": _("Draw in"),
    "next_slot_in": _("Next slot in"),
    "slot_ends_in": _("This slot ends in"),
    "left_in_slot": _("{remaining} left in this slot"),
    "left_for_next_slot": _("{remaining} for the coming slot"),
    "slot_sold_out": _("This slot is sold out. More units come in a later one."),
    "between_slots": _("The sale goes on in the next slot."),
    "sold_out_between_slots": _(
        "Sold out. Units that are not paid for come back in the next slot."
    ),
    "days": _("{days} d {time}"),
    "from_price": _("From {price}"),
    "remaining": _("{remaining} of {stock} left"),
    "left": _("{remaining} left"),
    "limit": _("Limit {per_buyer_limit} per buyer"),
    "at_limit_of_units": _("You have as many as one buyer may have in this sale."),
    "at_limit_of_orders": _("You have placed as many orders as one buyer may in this sale."),
    "bad_quantity": _("Enter a quantity from 1 to {most}."),
    "variant_gone": _("That one is sold out. Choose another."),
    "guest": _("Guest"),
    "wrong_password": _("The username or password is wrong."),
    "unanswered_signIn": _("No answer came, and you are not signed in. Try again."),
    "unanswered_leave": _("No answer came, so you may still have your place. Try again."),
    "unanswered_cancel": _("No answer came, so this order may not be cancelled. Try again."),
    "unanswered_checkout": _("No answer came, so the checkout did not open. Try again."),
    "unanswered_pay": _("No answer came, so this order may not be paid. Try again."),
    "sign_in_to_buy": _("Sign in to buy"),
    "buy": _("Buy now"),
    "join": _("Join the waiting room"),
    "keep_waiting": _("Buy when my turn comes"),
    "is_in_room": _("In line"),
    "answer_first": _("Answer first"),
    "has_ordered": _("You have ordered"),
    "has_won": _("You have won"),
    "at_limit": _("Limit reached"),
    "times": "{quantity} \N{MULTIPLICATION SIGN} {price}",
    "up_to_times": _("up to {quantity} at {price} each"),
    "image_wrong": _("That was not right. Here is another sum."),
    "image_expired": _("That sum had expired. Here is a fresh one."),
    "audio_wrong": _("That was not right. Here are other digits."),
    "audio_expired": _("Those digits had expired. Here are fresh ones."),
    "leave_before_draw": _(
        "Leave the waiting room? If you join again before the start, your chance is the same."
    ),
    "leave_after_draw": _("Give up your place? If you join again, you go to the end."),
    "joining": _("Joining…"),
    "has_place": _("You have a place. This page buys nothing until you press the button."),
    "finding_place": _("Finding your place…"),
    "waiting_for_draw": _("You are in. Places are drawn when the sale starts."),
    "waiting_for_restart": _("The start has been moved. You keep your place."),
    "waiting_paused": _("The sale is paused. You keep your place."),
    "waiting_sold_out": _("Sold out for now. You keep your place for units that come back."),
    "waiting_variant_gone": _(
        "That one is sold out for now. You keep your place, also if you choose another."
    ),
    "waiting_next": _("You are next."),
    "waiting": _("Ahead of you: {ahead}."),
    "waiting_minutes": _("Ahead of you: {ahead}. Your turn comes in about {minutes} min."),
    "missed_turn": _("You missed a turn. Keep this page open for the next."),
    "your_turn_but_gone": _(
        "It is your turn, for {seconds} s more. That one is sold out: choose another."
    ),
    "your_turn_but_short": _(
        "It is your turn, for {seconds} s more. Enter a quantity from 1 to {most}."
    ),
    "your_turn": _("It is your turn, for {seconds} s more."),
    "buying": _("Buying…"),
    "retrying": _("No answer yet. Trying again; you will not buy twice."),
    "reserved": _("Reserved for you. Writing your order…"),
    "won": _("You got it!"),
    "won_another": _("Your order is for {name}, which you chose earlier."),
    "sign_in_is_down": _("The shop's sign-in does not answer. This page keeps trying."),
    "won_free": _("You got it! There is nothing to pay."),
    "no_orders": _("You have no orders or entries."),
    "from_raffle": _("You won this in the raffle."),
    "from_waiting_list": _("This came to you from the waiting list."),
    "orders_need_sign_in": _("Sign in to see your orders."),
    "sale_number": _("Sale {sale}"),
    "enter_raffle": _("Enter the raffle"),
    "change_entry": _("Change my entry"),
    "has_entered": _("You have entered"),
    "is_on_list": _("On the list"),
    "join_list": _("Join the waiting list"),
    "wait_for_this": _("Wait for this instead, at the end of its list"),
    "sold_out_with_list": _("Sold out. Units that come back go to the waiting list first."),
    "join_list_with_place": _(
        "Sold out for now. Units that come back go to the waiting list, so join it. "
        "Your place here counts there."
    ),
    "quantity": _("Quantity {quantity}"),
    "up_to": _("Up to {quantity}"),
    "raffle_open": _(
        "This is a raffle. Entering first gains nothing, and you pay only if you win."
    ),
    "raffle_postponed": _("The draw is postponed while the sale is paused."),
    "raffle_called_off": _("This raffle ended before its draw, so no draw took place."),
    "raffle_drawn": _("The draw has taken place."),
    "entry_entered": _("You are in the draw."),
    "entry_postponed": _("You are in the draw, which is postponed while the sale is paused."),
    "entry_being_drawn": _("The list is closed, and the draw is under way."),
    "entry_awaits_beacon": _("The list is closed. The draw waits for its public random number."),
    "entry_behind_the_draw": _("You are on the waiting list, behind those who are in the draw."),
    "entry_waiting": _("You are number {position} on the waiting list."),
    "entry_waiting_after_draw": _(
        "The draw has taken place, and you have not won so far. "
        "You are number {position} on the waiting list."
    ),
    "entry_being_served": _("The draw has taken place, and its units are being given out."),
    "entry_served_later": _(
        "The draw has taken place. Its units are given out when the sale goes on."
    ),
    "entry_need_not_stay": _("You need not stay: if a unit comes to you, your order will be here."),
    "entry_may_move_back": _(
        "The list follows the places in the waiting room, so you can still move back as "
        "earlier places join it."
    ),
    "entry_may_change": _(
        "You may change your choice above. You then give up this place, and go to the end of the "
        "other list."
    ),
    "entry_won": _("Your entry has won. Fetching its order…"),
    "entry_lapsed": _("Your entry won, but its order was cancelled or not paid in time."),
    "entry_lost": _("Your entry did not win."),
    "entry_lost_the_draw": _("The draw has taken place, and your entry did not win."),
    "entry_at_limit": _("You are off the waiting list, since you can buy no more in this sale."),
    "entry_invalid_transition": _(
        "That is no longer possible. This page now shows how things stand."
    ),
    "entry_too_many_places": _("You have entered too often in this sale."),
    "unanswered_enter": _("No answer came, so your entry may not be stored. Try again."),
    "unanswered_withdraw": _("No answer came, so you may still have your entry. Try again."),
    "seed_is_secret_until_draw": _("The seed is shown after the draw."),
    "checking": _("Checking…"),
    "list_unread": _("The list could not be fetched. Try again."),
    "raffle_matches": _("Checked in this browser: all {count} entries are in their right places."),
    "drawn_as": _("Yours was drawn as number {place}. Units in this raffle: {units}."),
    "drawn_in_variant": _(
        "Among the entries for {name}, yours was drawn as number {place}. Units of {name}: {units}."
    ),
    "drawn_and_won": _("It won."),
    "drawn_and_waiting": _("It has not won so far."),
    "drawn_and_lost": _("It did not win."),
    "seed_is_secret": _("The seed is shown when the sale starts."),
    "cannot_check": _("This browser can repeat the draw only over HTTPS."),
    "seed_matches": _("Checked in this browser: the seed matches its hash."),
    "draw_matches": _("Checked in this browser: the seed and your number are right."),
    "draw_differs": _("Checked in this browser: the draw does not match. Tell the shop."),
    "total": _("Quantity {quantity}, total {amount}"),
    "pay_within": _("Pay within {time}"),
    "pending_payment": _("Awaiting payment"),
    "overdue": _("The time to pay is over. A payment that was made in time will still count."),
    "processing": _("Your payment is being processed. Do not pay again."),
    "link_lapses_in": _("It lapses in {time}"),
    "waits_to_cancel": _(
        "Your earlier payment link still works. Keep this page open, and the order is cancelled "
        "when it lapses."
    ),
    "waits_to_checkout": _(
        "Your earlier payment link still works. So that you cannot pay twice, a new one opens when "
        "it lapses. Keep this page open."
    ),
    "outlasts_cancel": _(
        "Your earlier payment link still works. If you do not pay, the order ends when it lapses."
    ),
    "outlasts_checkout": _(
        "Your earlier payment link works until your time to pay is over. Pay that way."
    ),
    "deliver_to": _("Deliver to: {address}"),
    "address_before_paying": _("Give your delivery address, then pay."),
    "refused_address_required": _("Give your delivery address, then pay."),
    "address_after_paying": _(
        "Give your delivery address. Once it is saved, only the shop can change it."
    ),
    "address_is_wrong": _("The address was not saved. Check the marked fields."),
    "address_is_final": _("The address was not saved. Only the shop can change it now."),
    "address_is_too_late": _("The address was not saved, since this order has ended."),
    "unanswered_address": _("No answer came, so the address may not be saved. Try again."),
    "paid": _("Paid"),
    "cancelled": _("Cancelled"),
    "expired": _("Expired: it was not paid in time."),
    "failed": _("This order did not go through."),
    "refunded": _("Refunded"),
    "partly_refunded": _("A part of it was refunded."),
    "refund_due": _("The shop owes you a refund."),
}
