// Code calls the official servers' tools.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { after, before, describe, it } from 'node:test';

import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';

import { codecell, local, scratch } from './support.js';

describe('the official servers', () => {
  const client = new Client({ name: 'tests', version: '1' });
  const { cwd, env } = scratch();
  const python = async (code, more) => {
    const imports = 'import asyncio; from codecell import tools, find_tools, ToolError\n';
    return client.callTool({ name: 'execute_code', arguments: { code: imports + code, ...more } });
  };
  const printed = async (code) => {
    const { isError, content, structuredContent } = await python(code);
    assert.ok(!isError, content[0].text);
    return structuredContent.stdout;
  };

  env.PATH = `${local('node_modules/.bin')}:${dirname(process.execPath)}:${env.PATH}`;
  before(async () => {
    const profile = join(env.HOME, 'profile.json');
    const servers = {
      files: { command: 'mcp-server-filesystem', args: ['${workspaceFolder}'], tools: ['read_text_file', 'write_file'] },
      everything: { command: 'mcp-server-everything', env: { API_KEY: 'sk-5e1f07c3a9' }, tools: ['*'] },
    };

    writeFileSync(profile, JSON.stringify({ mcp: { servers } }));
    await client.connect(new StdioClientTransport({ command: codecell, args: ['--profile', profile], cwd, env }));
  });
  after(() => client.close());

  it('writes and reads a file, and says what undo may miss', async () => {
    const { structuredContent } = await python(
      `import os; path = os.path.abspath("é.txt")
tools.files.write_file(path=path, content="hi")
print(tools.files.read_text_file(path=path))`,
    );
    assert.equal(structuredContent.stdout, "{'content': 'hi'}\n");
    assert.match(structuredContent.notices.join(), /files\.write_file/);
    assert.equal(readFileSync(join(cwd, 'é.txt'), 'utf8'), 'hi');
  });

  it('raises what the server refuses, and what the profile does', async () => {
    for (const [call, part] of [
      ['read_text_file(path="/etc/passwd")', /outside allowed directories/],
      ['read_text_file()', /path/],
      ['move_file(source="a", destination="b")', /not among/],
    ]) {
      const { error } = (await python(`tools.files.${call}`)).structuredContent;
      assert.match(error.type, /ToolError/);
      assert.match(error.message, part);
    }
  });

  it('gives text, structure and help', async () => {
    assert.match(await printed('print(tools.everything.get_sum(a=2, b=3))'), /is 5/);
    assert.match(await printed('print(*tools.everything.get_structured_content(location="Chicago"))'), /temperature/);
    assert.match(await printed('help(tools.everything.get_sum)'), /get_sum\(\*, a: float, b: float\)/);
  });

  it('shows an image', async () => {
    const { content } = await python('tools.everything.get_tiny_image()');
    assert.equal(content.filter(({ type }) => type === 'image').length, 1, content[0].text);
  });

  it("keeps the server's key", async () => {
    assert.equal(await printed('print(tools.everything.get_env()["API_KEY"])'), '[redacted]\n');
  });

  it('goes on after a timeout', async () => {
    const slow = await python('tools.everything.trigger_long_running_operation(duration=20)', { timeout: 1 });
    assert.equal(slow.structuredContent.status, 'timeout');
    assert.match(await printed('print(await asyncio.gather(*[tools.everything.echo(message=m) for m in "ab"]))'), /a.*b/);
  });

  it('answers over 200 files in 50 times fewer characters', () => {
    const output = execFileSync('python3', ['-B', local('../../examples/many_files.py')], {
      env: { ...env, CODECELL: codecell },
      encoding: 'utf8',
    });
    assert.ok(Number(/(\d+) times fewer/.exec(output)[1]) >= 50, output);
  });
});
