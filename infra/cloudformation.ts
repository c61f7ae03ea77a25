// Types and builders for CloudFormation resources, intrinsic functions and IAM policies.

export interface Resource {
  Type: string;
  Condition?: string;
  DeletionPolicy?: 'Delete' | 'Retain';
  UpdateReplacePolicy?: 'Delete' | 'Retain';
  Properties: object;
}

/** Resources keyed by logical id. */
export type Resources = Record<string, Resource>;

export type Value =
  | string
  | { Ref: string }
  | { 'Fn::Sub': string }
  | { 'Fn::GetAtt': [string, string] }
  | { 'Fn::Join': [string, string[]] };

export interface Statement {
  Effect: 'Allow' | 'Deny';
  Action: string[];
  Resource?: Value[];
  Principal?: '*' | { Service: string } | { AWS: Value | Value[] };
  Condition?: Record<string, Record<string, Value | Value[]>>;
}

/** A statement that is omitted unless a template condition is true. */
type ConditionalStatement = { 'Fn::If': [string, Statement, Value] };

const ACCOUNT_ID = '${AWS::AccountId}';
export const REGION = '${AWS::Region}';

export const buildRef = (name: string): Value => ({ Ref: name });

export const buildSub = (text: string): Value => ({ 'Fn::Sub': text });

/** An IAM policy variable. Written as `${name}`, it would be resolved by osls. */
export const buildPolicyVariable = (name: string): Value => ({ 'Fn::Join': ['', ['$', `{${name}}`]] });

export const getResourceArn = (logicalId: string): Value => ({ 'Fn::GetAtt': [logicalId, 'Arn'] });

/** Returns an ARN as an `Fn::Sub` template. `region` and `account` default to the stack's. */
export const formatArnTemplate = (service: string, resource: string, { region = REGION, account = ACCOUNT_ID } = {}) =>
  `arn:\${AWS::Partition}:${service}:${region}:${account}:${resource}`;

export const buildArn = (...parts: Parameters<typeof formatArnTemplate>): Value =>
  buildSub(formatArnTemplate(...parts));

export const buildAllowStatement = (Action: string[], Resource: Value[]): Statement => ({
  Effect: 'Allow',
  Action,
  Resource,
});

export const buildTrustStatement = (
  Principal: Statement['Principal'],
  Condition?: Statement['Condition'],
): Statement => ({
  Effect: 'Allow',
  Action: ['sts:AssumeRole'],
  Principal,
  ...(Condition && { Condition }),
});

export const buildConditionalStatement = (condition: string, statement: Statement): ConditionalStatement => ({
  'Fn::If': [condition, statement, buildRef('AWS::NoValue')],
});

export interface RoleOptions {
  name?: Value;
  description: string;
  trustStatements: (Statement | ConditionalStatement)[];
  statements: Statement[];
}

const buildPolicyDocument = (Statement: (Statement | ConditionalStatement)[]) => ({ Version: '2012-10-17', Statement });

export const buildRole = ({ name, description, trustStatements, statements }: RoleOptions): Resource => ({
  Type: 'AWS::IAM::Role',
  Properties: {
    ...(name && { RoleName: name }),
    Description: description,
    AssumeRolePolicyDocument: buildPolicyDocument(trustStatements),
    Policies: [{ PolicyName: 'permissions', PolicyDocument: buildPolicyDocument(statements) }],
  },
});

export const buildEquals = (left: object | string, right: Value) => ({ 'Fn::Equals': [left, right] });

export const buildNot = (condition: object) => ({ 'Fn::Not': [condition] });

const MAX_OR_OPERANDS = 10;

/** Nests `Fn::Or`, which accepts 2 to 10 operands, to combine any number of `conditions`. */
export function buildOr(conditions: object[]): object {
  const [first, second] = conditions;
  if (first && !second) return first;
  const groupSize = Math.ceil(conditions.length / MAX_OR_OPERANDS);
  const groups = Map.groupBy(conditions, (_, index) => Math.floor(index / groupSize));
  return { 'Fn::Or': [...groups.values()].map(buildOr) };
}
