"""Tracebacks that show the code's source and none of our frames."""

import itertools
import linecache
import traceback

import codecell_driver as driver
from codecell_stdlib import unshadowed

NOTEBOOK_HINT = (
    "This is not IPython. These work, each at the start of a statement: `!command`, %pip, %cd, "
    "%env, %time, %timeit and %matplotlib. On the first line, so do %%bash, %%time, %%timeit and "
    "%%writefile."
)

# Fewer frames in a row are not worth a line that stands in for the middle ones.
LEAST_FOLDED = 4


def is_installed(frame: traceback.FrameSummary) -> bool:
    return "/site-packages/" in frame.filename or "/dist-packages/" in frame.filename


class FoldedStack(traceback.StackSummary):
    """Of a long way through installed packages, shows only where it began and ended."""

    def format(self, **options: bool) -> list[str]:
        lines = []
        for installed, group in itertools.groupby(self, is_installed):
            frames = traceback.StackSummary(group)
            if installed and len(frames) >= LEAST_FOLDED:
                lines += traceback.StackSummary(frames[:1]).format(**options)
                lines.append(f"  [{len(frames) - 2} more frames in installed packages]\n")
                del frames[:-1]
            lines += frames.format(**options)
        return lines


def is_ours(frame: traceback.FrameSummary) -> bool:
    return frame.filename.startswith(driver.RUN_DIR + "/")


def hide_our_frames(summary: traceback.TracebackException) -> None:
    pending = [summary]
    while pending:
        summary = pending.pop()
        frames = list(summary.stack)
        if frames and is_ours(frames[0]):
            # The event loop's frames lie between ours, on the way to the code.
            entry = next((i for i, f in enumerate(frames) if f.filename in driver.sources), 0)
            del frames[:entry]
        summary.stack = FoldedStack(frame for frame in frames if not is_ours(frame))
        pending += filter(None, [summary.__cause__, summary.__context__])
        pending += getattr(summary, "exceptions", None) or []


def explain_syntax_error(error: SyntaxError) -> None:
    if error.filename not in driver.sources or not error.lineno:
        return
    # The compiler's later passes look for the line in a file.
    error.text = error.text or linecache.getline(error.filename, error.lineno)
    if error.text.lstrip().startswith(("%", "!")):
        driver.send_text(driver.NOTICE, NOTEBOOK_HINT)


def describe(error: BaseException) -> str:
    for name in driver.sources.keys() - linecache.cache.keys():
        driver.share_source(name, linecache.cache)
    with unshadowed():  # traceback imports more as it goes
        if isinstance(error, SyntaxError):
            explain_syntax_error(error)
        summary = traceback.TracebackException.from_exception(error)
        hide_our_frames(summary)
        return "".join(summary.format())
