#!/usr/bin/env python3
"""Mends a button that cannot be seen: serve the page, photograph it, edit, photograph and compare.

Needs chromium and Pillow.
"""

from walkthrough import scratch_server, step

with scratch_server("site") as cell:
    # The server and /tmp last as long as the session. The sandbox takes the place of Chromium's
    # own, and without the proxy its calls home do not become questions to the user.
    step(
        cell,
        """
        python3 -m http.server 8000 --bind 127.0.0.1 &>/dev/null &
        until (: </dev/tcp/127.0.0.1/8000) 2>/dev/null; do sleep 0.05; done
        browse() {
            chromium --headless --no-sandbox --no-proxy-server --user-data-dir="$(mktemp -d)" \\
                --window-size=480,400 "$@" http://127.0.0.1:8000 2>/dev/null
        }
        browse --dump-dom | grep '<p'
        browse --screenshot=/tmp/before.png
        """,
        language="bash",
        session="site",
        timeout=45,
    )
    step(
        cell,
        "sed -i 's/#f4f4f4/#0a58ca/' style.css && browse --screenshot=/tmp/after.png",
        language="bash",
        session="site",
    )
    step(
        cell,
        """
        from PIL import Image, ImageChops
        before, after = (Image.open(f'/tmp/{n}.png').convert('RGB') for n in ('before', 'after'))
        display(before, after)
        left, top, right, bottom = ImageChops.difference(before, after).getbbox()
        print(f'changed: {right - left} by {bottom - top} pixels, at {left},{top}')
        """,
        session="site",
    )
