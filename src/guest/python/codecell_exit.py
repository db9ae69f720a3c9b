"""Ends a run that raised, as the interpreter would end a script."""

import os
import sys

import codecell_driver as driver

INTERRUPTED = 130


def write_error(text: str) -> None:
    driver.flush()
    try:
        os.write(2, text.encode(errors="backslashreplace"))
    except OSError:
        pass  # closed by the code


def message_of(value: object) -> str:
    try:
        return str(value)
    except BaseException:
        return "<exception str() failed>"


def exit_code(request: SystemExit) -> int:
    if request.code is None or isinstance(request.code, int):
        return (request.code or 0) & 0xFF
    write_error(message_of(request.code) + "\n")
    return 1


def report(error: BaseException) -> None:
    name = type(error).__name__
    message = message_of(error)
    try:
        text = driver.helper("traceback").describe(error)
    except BaseException:  # no memory or descriptors left, or formatting the exception raised
        text = f"{name}: {message}\n"
    driver.send_text(driver.ERROR_TYPE, name)
    driver.send_text(driver.ERROR_MESSAGE, message)
    if not driver.send_text(driver.TRACEBACK, text):
        write_error(text)


def conclude(error: BaseException) -> int:
    """Reports the exception, and returns the exit code that goes with it."""
    if isinstance(error, SystemExit):
        status = exit_code(error)
    else:
        report(error)
        status = INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1
    if "codecell_figures" in sys.modules:
        # After an interrupt there is only a moment left, and drawing could cost the session.
        driver.helper("figures").show_open(draw=not driver.was_interrupted())
    return status
