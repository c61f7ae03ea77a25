import { getPartition } from './cluster.ts';

// Every commercial region that was launched after these must be enabled by each account.
const DEFAULT_REGION =
  /^(?:us-(?:east|west)-[12]|ca-central-1|sa-east-1|eu-(?:central-1|north-1|west-[123])|ap-(?:south-1|southeast-[12]|northeast-[123]))$/;

export const isOptInRegion = (region: string): boolean =>
  getPartition(region).name === 'aws' && !DEFAULT_REGION.test(region);
