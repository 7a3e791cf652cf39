"""A parallel map over files that continues past invalid ones."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from data_prep.errors import InputError

# Decoders release the GIL. Each thread holds a whole scan, so more threads cost memory.
THREAD_COUNT = 2


def map_collecting_errors[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> tuple[list[Result], list[str]]:
    """Apply `function` to each item in a thread pool.

    Args:
        function: Raises `InputError` for an invalid item.
        items: Its arguments.

    Returns:
        The results of the valid items and the error messages of the others, both in input order.
    """

    def call_function(item: Item) -> Result | InputError:
        try:
            return function(item)
        except InputError as error:
            return InputError(str(error))  # A copy, because the traceback would keep the pixels in memory.

    with ThreadPoolExecutor(THREAD_COUNT) as pool:
        outcomes = list(pool.map(call_function, items))
    results = [outcome for outcome in outcomes if not isinstance(outcome, InputError)]
    problems = [str(outcome) for outcome in outcomes if isinstance(outcome, InputError)]
    return results, problems
