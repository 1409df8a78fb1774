"""Thread pools, threads and `asyncio`. A submitted function runs at once."""

from flowx_rules.languages.python.calls import call_value
from flowx_rules.languages.python.conversions import convert_to_items
from flowx_rules.languages.python.registry import Call, register_function
from flowx_rules.languages.python.values import Handle, Namespace, Partial, Unknown, Value


@register_function("concurrent.futures concurrent.futures.thread", "ThreadPoolExecutor ProcessPoolExecutor")
@register_function("multiprocessing multiprocessing.pool multiprocessing.dummy", "Pool ThreadPool")
@register_function("asyncio", "get_event_loop get_running_loop new_event_loop")
def create_executor(call: Call) -> Value:
    return call.session.create_handle("executor")


def _run_task(call: Call, function: Value, arguments: Value, keywords: Value) -> Handle:
    """An exception in a task does not end the code that started it."""
    session = call.session
    future = session.create_handle("future")

    def run_function() -> None:
        named_arguments = dict(keywords) if isinstance(keywords, dict) else {}
        result = call_value(session, function, tuple(convert_to_items(session, arguments)), named_arguments)
        session.store_value(future.state, "result", result)

    session.run_optionally(run_function)
    return future


@register_function("executor", "submit", accepts_choices=True)
def submit_task(call: Call) -> Value:
    return _run_task(call, call.get_argument(0), call.arguments[1:], call.keywords)


@register_function("executor", "apply apply_async")
def apply_task(call: Call) -> Value:
    arguments = call.get_argument(1, "args", default=())
    return _run_task(call, call.get_argument(0, "func"), arguments, call.get_argument(2, "kwds"))


@register_function("threading multiprocessing", "Thread Process")
def create_thread(call: Call) -> Value:
    arguments = call.get_argument(None, "args", default=())
    return _run_task(call, call.get_argument(1, "target"), arguments, call.get_argument(None, "kwargs"))


@register_function("executor", "run_in_executor", accepts_choices=True)
@register_function("asyncio", "to_thread", accepts_choices=True)
def run_in_thread(call: Call) -> Value:
    start = 1 if call.method == "run_in_executor" else 0
    return call_value(call.session, call.get_argument(start), call.arguments[start + 1 :], call.keywords)


@register_function("future", "result get")
def get_task_result(call: Call) -> Value:
    call.session.record_possible_failure()
    return call.receiver.state.get("result", Unknown())


@register_function("concurrent.futures", "as_completed")
@register_function("asyncio", "run create_task ensure_future wait_for as_completed")
@register_function("executor", "run_until_complete create_task")
def get_awaited_value(call: Call) -> Value:
    value = call.get_argument(0, default=Unknown())
    return (
        convert_to_items(call.session, value) if type(value) is Namespace and call.method == "as_completed" else value
    )


@register_function("asyncio", "gather", accepts_choices=True)
def gather_results(call: Call) -> Value:
    return call.session.create_list(call.arguments)


@register_function("joblib", "delayed")
def delay_function(call: Call) -> Value:
    return Partial(call.get_argument(0), (), {})
