// Prints each message that pg-logical-replication parses on a line of its own, and acknowledges
// each commit. The options must have includeLsn.
//
//   node print_messages.mjs URI SLOT OPTIONS_AS_JSON

import {LogicalReplicationService, Wal2JsonPlugin} from 'pg-logical-replication';

// acknowledge() adds 1, which would also acknowledge a commit that starts right at nextlsn.
function byteBefore(lsn) {
  const [high, low] = lsn.split('/').map((half) => BigInt(`0x${half}`));
  const before = (high << 32n) + low - 1n;
  return `${(before >> 32n).toString(16)}/${(before & 0xffffffffn).toString(16)}`;
}

const [connectionString, slot, options] = process.argv.slice(2);
const service = new LogicalReplicationService({connectionString}, {acknowledge: {auto: false}});
service.on('data', (_, message) => {
  console.log(JSON.stringify(message));
  if (message.change || message.action === 'C') service.acknowledge(byteBefore(message.nextlsn));
});
await service.subscribe(new Wal2JsonPlugin(JSON.parse(options)), slot);
