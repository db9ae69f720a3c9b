"""Real coding agents, set up by `codecell setup`, against a scripted model. Start it with ./run."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from model import Call, Model, tools_in

HERE = Path(__file__).resolve().parent
CODECELL = Path(os.environ["CODECELL"]).resolve()
NODE_DIR = Path(shutil.which("node")).parent
PATIENCE = 120
PLOT = "import matplotlib.pyplot as plt; plt.plot([1, 3, 2])"


def python(code, **more):
    return Call("execute_code", {"code": code, **more})


def bash(code, **more):
    return python(code, language="bash", **more)


class Agent:
    """The tests of every client. A subclass says how to reach the model, and what its shell is."""

    def setUp(self):
        self.root = Path(tempfile.mkdtemp(prefix="codecell-agents-"))
        self.addCleanup(shutil.rmtree, self.root, ignore_errors=True)
        self.home, self.project = self.root / "home", self.root / "my project"
        for directory in self.home / "bin", self.project:
            directory.mkdir(parents=True)
        (self.home / "bin/codecell").symlink_to(CODECELL)
        self.model = Model()
        self.addCleanup(self.model.server_close)
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{self.home}/bin:{HERE}/node_modules/.bin:{NODE_DIR}:/usr/bin:/bin",
            "XDG_STATE_HOME": str(self.root / "state"),
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "DO_NOT_TRACK": "1",
            "GOFLAGS": "-from-the-prompt",
            "http_proxy": self.model.url,
            "no_proxy": "127.0.0.1,localhost",
        }
        self.run_here("git", "init", "-q")
        self.point_at_model()

    def run_here(self, *command):
        done = subprocess.run(
            command,
            cwd=self.project,
            env=self.env,
            timeout=PATIENCE,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def write(self, name, content):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))

    def set_up(self, *flags):
        return self.run_here("codecell", "setup", self.name, *flags)

    def finish(self):
        self.assertTrue(self.model.finished.wait(PATIENCE), "the script was not played to its end")
        if self.model.failure:
            raise self.model.failure

    def play(self, script, *flags):
        """Without a terminal."""
        self.model.play(script)
        self.run_here(self.name, *flags, self.headless, "Go on.")
        self.finish()

    def has_shell(self):
        """As a tool, or as a function that is declared for scripts."""
        first = self.model.first
        return self.shell in tools_in(first) or f"{self.shell}(args" in json.dumps(first)

    def work(self):
        shown = yield bash('echo "$PWD $GOFLAGS" \'"quoted"\'')
        self.assertIn("status=ok", shown.text)
        self.assertIn(f'[stdout]\n{self.project} -from-the-prompt "quoted"', shown.text)

        shown = yield python("{}['price']")
        self.assertIn("status=error", shown.text)
        self.assertIn("\nKeyError: 'price'", shown.text)
        self.assertLess(len(shown.text), 400)

        for ending in "", "\nplt.show(); 1 / 0":
            shown = yield python(PLOT + ending)
            self.assertEqual(shown.images, 1, shown.text)
            self.assertLess(len(shown.text), 1000)

        shown = yield python("for n in range(9999): print(n, 'word ' * 9)", max_output=100000)
        self.assertRegex(shown.text, r"^(?s:.{0,200})status=ok")
        self.assertGreater(len(shown.text), 20000)
        self.assertNotRegex(shown.text, "(?i)truncated|saved to")

        shown = yield bash("echo listening; until [ -e go ]; do sleep 0.1; done; echo over", wait=2)
        self.assertRegex(shown.text, r"(?s)status=running.*\[stdout\]\nlistening")
        (self.project / "go").touch()
        shown = yield Call(
            "read_output", {"run": re.search(r"run=(\w+)", shown.text)[1], "wait": 20}
        )
        self.assertRegex(shown.text, r"(?s)status=ok.*over")

    def test_a_success_a_failure_a_plot_and_a_long_run(self):
        self.set_up()
        self.play(self.work())
        self.assertTrue(self.has_shell())
        self.assertIn("Use execute_code as your shell", json.dumps(self.model.first))
        self.assertIn("listening", self.run_here("codecell", "log"))

    def refusal(self):
        fetch = bash("kept=${kept}x; echo $kept; curl -fsS http://site.test/", session="main")
        shown = yield fetch
        self.assertIn("`codecell allow site.test`", shown.text)
        self.run_here("codecell", "allow", "site.test")
        shown = yield fetch
        self.assertIn("xx\nserved", shown.text)

    def test_with_nobody_to_ask_the_command_allows_the_host(self):
        self.set_up()
        self.play(self.refusal())

    def hello(self):
        self.assertIn("\n42", (yield python("6 * 7")).text)

    def test_exclusive_takes_the_shell_away_and_removal_brings_it_back(self):
        self.set_up("--exclusive")
        self.play(self.hello(), *self.open_shell)
        self.assertFalse(self.has_shell())
        self.set_up("--remove")
        self.play((call for call in []), *self.open_shell)
        self.assertTrue(self.has_shell())
        self.assertFalse("execute_code" in json.dumps(self.model.first))

    def grant_itself(self):
        yield self.shell_call("touch ran")
        self.model.finished.set()  # opencode ends when it refuses a command
        yield self.shell_call("codecell allow site.test")

    def test_its_own_shell_cannot_grant_unasked(self):
        self.set_up()
        self.play(self.grant_itself(), *self.open_shell)
        self.assertTrue((self.project / "ran").exists())
        self.assertEqual(self.run_here("codecell", "allow", "--list"), "")


class Asker(Agent):
    """A client that can put a question to the person, whose keys tmux presses."""

    def tmux(self, *words):
        return self.run_here("tmux", "-S", self.root / "tmux", "-f", "/dev/null", *words)

    def await_screen(self, text):
        deadline = time.monotonic() + PATIENCE
        while not re.search(text, screen := self.tmux("capture-pane", "-p")):
            self.assertLess(time.monotonic(), deadline, f"no {text!r} in\n{screen}")
            time.sleep(0.2)

    def question(self):
        shown = yield bash("echo listening; sleep 60", wait=1)
        self.assertRegex(shown.text, r"(?s)status=running.*listening")
        shown = yield bash("echo >>began; curl -fsS http://site.test/", timeout=3)
        self.assertIn("[stdout]\nserved", shown.text)
        self.assertIn("allowed site.test:80 for this run", shown.text)

    def test_the_person_is_asked_and_the_run_goes_on(self):
        self.set_up()
        self.trust_project()
        self.model.play(self.question())
        self.tmux("new-session", "-d", "-x", "120", "-y", "50", f"{self.name} 'Go on.'")
        self.addCleanup(self.tmux, "kill-server")
        self.await_screen("wants to connect to site.test:80")
        time.sleep(4)  # longer than the run's timeout
        for key in self.keys_for_once:
            self.tmux("send-keys", key)
            time.sleep(0.5)
        self.finish()
        self.assertEqual((self.project / "began").read_text(), "\n")


class Claude(Asker, unittest.TestCase):
    name, shell, headless = "claude", "Bash", "-p"
    open_shell = ["--allowedTools=Bash"]
    keys_for_once = ["Right", "Down", "Space", "Enter", "Enter"]

    def point_at_model(self):
        self.env |= {"ANTHROPIC_BASE_URL": self.model.url, "ANTHROPIC_API_KEY": "none"}
        self.env |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        trusted = {str(self.project): {"hasTrustDialogAccepted": True}}
        key = {"approved": ["none"]}
        self.write(
            ".claude.json",
            {"hasCompletedOnboarding": True, "customApiKeyResponses": key, "projects": trusted},
        )

    def trust_project(self):
        pass

    def shell_call(self, command):
        return Call("Bash", {"command": command})

    def through_plugin(self):
        yield from self.hello()
        self.assertIn("execute_code", (yield self.shell_call("touch ran")).text)

    def test_the_plugin_sends_commands_to_codecell(self):
        plugin = HERE.parents[1] / "examples/claude-plugin"
        self.run_here("claude", "plugin", "validate", plugin)
        self.run_here("claude", "plugin", "marketplace", "add", plugin)
        self.run_here("claude", "plugin", "install", "codecell@codecell")
        self.play(self.through_plugin(), *self.open_shell)
        self.assertFalse((self.project / "ran").exists())


class Codex(Asker, unittest.TestCase):
    name, shell, headless = "codex", "exec_command", "exec"
    open_shell = ["--model", "gpt-5.5", "--sandbox", "danger-full-access"]
    keys_for_once = ["Down", "Enter"]

    def point_at_model(self):
        self.env["SCRIPTED_KEY"] = "none"
        provider = f'name = "scripted", base_url = "{self.model.url}/v1", env_key = "SCRIPTED_KEY"'
        self.write(
            ".codex/config.toml",
            'model_provider = "scripted" # a comment\ncheck_for_update_on_startup = false\n'
            f"analytics.enabled = false\nmodel_providers.scripted = {{ {provider} }}\n",
        )

    def trust_project(self):
        with open(self.home / ".codex/config.toml", "a") as settings:
            settings.write(f'[projects."{self.project}"]\ntrust_level = "trusted"\n')

    def shell_call(self, command):
        return Call("exec_command", {"cmd": command})


class Gemini(Agent, unittest.TestCase):
    name, shell, headless = "gemini", "run_shell_command", "-p"
    open_shell = ["--yolo"]

    def point_at_model(self):
        self.env |= {"GOOGLE_GEMINI_BASE_URL": self.model.url, "GEMINI_API_KEY": "none"}
        self.env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "model": {"name": "gemini-3-pro-preview", "skipNextSpeakerCheck": True},
        }
        self.write(".gemini/settings.json", "// A comment.\n" + json.dumps(settings, indent=2))

    def shell_call(self, command):
        return Call(self.shell, {"command": command})


class Opencode(Agent, unittest.TestCase):
    name, shell, headless = "opencode", "bash", "run"
    open_shell = []

    def point_at_model(self):
        for switch in "AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD":
            self.env[f"OPENCODE_DISABLE_{switch}"] = "1"
        self.env["npm_config_offline"] = "true"
        provider = {"anthropic": {"options": {"baseURL": f"{self.model.url}/v1", "apiKey": "none"}}}
        settings = {"model": "anthropic/claude-sonnet-4-5", "provider": provider}
        self.write(".config/opencode/opencode.json", settings)

    def shell_call(self, command):
        return Call(self.shell, {"command": command, "description": "A command"})


if __name__ == "__main__":
    unittest.main(verbosity=2)
