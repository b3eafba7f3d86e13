// Prints each message that pg-logical-replication parses on a line of its own.
//
//   node print_messages.mjs URI SLOT OPTIONS_AS_JSON [START_LSN]

import {LogicalReplicationService, Wal2JsonPlugin} from 'pg-logical-replication';

const [connectionString, slot, options, start] = process.argv.slice(2);
const service = new LogicalReplicationService({connectionString}, {acknowledge: {auto: false}});
service.on('data', (_, message) => console.log(JSON.stringify(message)));
await service.subscribe(new Wal2JsonPlugin(JSON.parse(options)), slot, start);
