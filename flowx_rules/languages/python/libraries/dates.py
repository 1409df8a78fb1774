"""`datetime`, `time` and `uuid`. A date that is known only at run time is formatted as date slots."""

from datetime import datetime

from flowx_rules.languages.python.conversions import format_timestamp, is_concrete
from flowx_rules.languages.python.registry import Call, register_function, register_property
from flowx_rules.languages.python.values import Timestamp, Unknown, Value
from flowx_rules.symbolic.slots import SlotKind, make_slot

_DIRECTIVES_BY_FIELD = {"year": "%Y", "month": "%-m", "day": "%-d", "hour": "%-H", "minute": "%M", "second": "%S"}


@register_function("date_time", "now utcnow today fromtimestamp utcfromtimestamp combine")
@register_function("date", "today fromtimestamp")
@register_function("pandas.Timestamp pendulum", "now today")
@register_function("dateutil.parser", "parse")
@register_function("timestamp", "replace astimezone", accepts_choices=True)
def create_unknown_timestamp(call: Call) -> Value:
    has_time = call.receiver.has_time if type(call.receiver) is Timestamp else not call.name.startswith("date.")
    return Timestamp(None, has_time)


@register_function("", "date date_time date_time.strptime date_time.fromisoformat date.fromisoformat")
def create_timestamp(call: Call) -> Value:
    has_time = call.name.startswith("date_time")
    if all(map(is_concrete, call.arguments)) and not call.keywords:
        constructor = getattr(datetime, call.method, None) if "." in call.name else datetime
        try:
            return Timestamp(constructor(*call.arguments), has_time)  # type: ignore[misc]
        except TypeError, ValueError, OverflowError:
            pass
    call.session.record_possible_failure()
    return Timestamp(None, has_time)


@register_function("timestamp", "date")
def get_date(call: Call) -> Value:
    return Timestamp(call.receiver.value, has_time=False)


@register_function("timestamp unknown time", "strftime")
@register_function("date_time date", "strftime")
def format_date(call: Call) -> Value:
    is_unbound = call.name.startswith("date")
    timestamp = call.get_argument(0) if is_unbound else call.receiver
    if type(timestamp) is not Timestamp:
        timestamp = Timestamp(None, has_time=True)
    return format_timestamp(call.session, timestamp, call.get_text(1 if is_unbound else 0, "format"))


@register_function("timestamp", "isoformat")
def format_iso_date(call: Call) -> Value:
    return format_timestamp(call.session, call.receiver, "%FT%T" if call.receiver.has_time else "%F")


@register_property("timestamp", " ".join(_DIRECTIVES_BY_FIELD))
def get_date_field(call: Call) -> Value:
    if call.receiver.value is not None:
        return getattr(call.receiver.value, call.method)
    return format_timestamp(call.session, call.receiver, _DIRECTIVES_BY_FIELD[call.method])


@register_function("datetime", "timedelta", accepts_choices=True)
@register_function("dateutil.relativedelta", "relativedelta", accepts_choices=True)
def create_duration(call: Call) -> Value:
    return Unknown()


@register_function("uuid", "uuid1 uuid4")
def create_unique_id(call: Call) -> Value:
    text = make_slot(f"{call.session.label} uuid", SlotKind.UNIQUE)
    return call.session.create_handle("uuid", text=text)


@register_property("uuid", "hex")
def get_unique_id_text(call: Call) -> Value:
    return call.receiver.state["text"] if call.receiver else Unknown()
