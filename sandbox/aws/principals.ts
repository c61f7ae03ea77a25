export const SERVICE_SCOPE = { account: '111111111111', region: 'eu-west-1' };

/** The owner of an access key. It is encoded in the key id, so the servers keep no state for it. */
export interface Principal {
  account: string;
  /** A function's name, `admin`, or `role`. */
  name: string;
  roleName?: string;
}

export const buildCredentials = ({ account, name, roleName = '' }: Principal) => {
  const accessKeyId = [account, name, roleName].join('_');
  return { accessKeyId, secretAccessKey: `secret-access-key-${accessKeyId}`, sessionToken: `session/token+${name}=` };
};

export function parsePrincipal(accessKeyId: string): Principal {
  const [account = '', name = '', ...role] = accessKeyId.split('_');
  return { account, name, roleName: role.join('_') || undefined };
}
