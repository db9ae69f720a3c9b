import assert from 'node:assert/strict';
import { after, before, describe, it } from 'node:test';

import { Client as ClientV2 } from '@modelcontextprotocol/client';
import { StdioClientTransport as StdioV2 } from '@modelcontextprotocol/client/stdio';
import { Client as ClientV1 } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport as StdioV1 } from '@modelcontextprotocol/sdk/client/stdio.js';
import { UriTemplate } from '@modelcontextprotocol/sdk/shared/uriTemplate.js';

import { codecell, scratch } from './support.js';

const v1 = { Client: ClientV1, Stdio: StdioV1, call: (c, p, o) => c.callTool(p, undefined, o) };
const v2 = { Client: ClientV2, Stdio: StdioV2, call: (c, p, o) => c.callTool(p, o) };
const negotiating = (mode) => ({ options: { versionNegotiation: { mode } } });

const setups = {
  'sdk v1': v1,
  'client v2, legacy': { ...v2, revision: '2025-11-25' },
  'client v2, probing': { ...v2, ...negotiating('auto'), revision: '2026-07-28' },
  'client v2, pinned': { ...v2, ...negotiating({ pin: '2026-07-28' }), revision: '2026-07-28' },
};

for (const [name, { Client, Stdio, call, options, revision }] of Object.entries(setups)) {
  describe(name, () => {
    const client = new Client({ name: 'tests', version: '1' }, options);
    const run = (args, how) => call(client, { name: 'execute_code', arguments: args }, how);
    let tools;

    before(async () => {
      await client.connect(new Stdio({ command: codecell, ...scratch() }));
      // From here on the client checks each result against its tool's outputSchema.
      ({ tools } = await client.listTools());
    });
    after(() => client.close());

    it('meets the server', () => {
      assert.equal(client.getServerVersion().name, 'codecell');
      assert.equal(client.getNegotiatedProtocolVersion?.(), revision);
      assert.ok(tools.find((tool) => tool.name === 'execute_code').outputSchema);
    });

    it('runs Python', async () => {
      const { isError, structuredContent, content } = await run({ code: 'print("é"); 6 * 707' });
      assert.ok(!isError);
      assert.equal(structuredContent.stdout, 'é\n');
      assert.match(content[0].text, /4242/);
    });

    it('gets failures as results', async () => {
      const failed = await run({ code: 'exit 3', language: 'bash' });
      assert.ok(failed.isError);
      assert.equal(failed.structuredContent.exit_code, 3);
      assert.ok((await run({ code: '1', language: 'cobol' })).isError);
    });

    it('reads cut output as a resource', async () => {
      const { structuredContent } = await run({ code: 'seq 20000', language: 'bash' });
      const { resourceTemplates } = await client.listResourceTemplates();
      const uri = new UriTemplate(resourceTemplates[0].uriTemplate).expand({
        run: structuredContent.run,
        stream: 'stdout',
      });
      const listed = (await client.listResources()).resources.map((resource) => resource.uri);

      // In 2026-07-28 a list may not change because of other calls.
      if (revision === '2026-07-28') assert.deepEqual(listed, []);
      else assert.ok(listed.includes(uri));
      assert.match((await client.readResource({ uri })).contents[0].text, /^12345$/m);
    });

    it('sees progress, cancels, and goes on in the same session', async () => {
      const stop = new AbortController();
      const session = { language: 'bash', session: 'a' };
      const how = { signal: stop.signal, onprogress: () => stop.abort() };

      await assert.rejects(run({ code: 'sleep 100', timeout: 100, ...session }, how));
      assert.ok(stop.signal.aborted);
      assert.equal((await run({ code: 'echo on', ...session })).structuredContent.stdout, 'on\n');
    });
  });
}
