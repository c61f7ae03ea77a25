import { formatExcerpt } from '../../util/text.ts';
import type { Finding } from '../model/outcome.ts';
import type { Autoscaler } from './autoscaler.ts';
import { formatDeploymentFix } from './fixes/deployment-fix.ts';
import { findControllerName, findToolName } from './install-method.ts';

interface Owner {
  name: string;
  /** A controller reverts a patch or reports drift continuously. A tool acts only when an operator runs it. */
  isController: boolean;
}

export function detectOwner(autoscaler: Autoscaler): Owner | undefined {
  const controllerName = findControllerName(autoscaler);
  const name = controllerName ?? findToolName(autoscaler);
  return name === undefined
    ? undefined
    : { name: formatExcerpt(name, 200), isController: controllerName !== undefined };
}

export function createSourceChangeFinding(autoscaler: Autoscaler, image: string): Finding {
  const { name = 'an unidentified source', isController } = detectOwner(autoscaler) ?? {};
  return {
    code: isController ? 'gitops-managed' : 'change-at-source',
    severity: 'info',
    message: `The Deployment comes from ${name}, which restores the image that it declares. Change the image there.`,
    fix: formatDeploymentFix(autoscaler, { image }),
  };
}

/** True for a finding of `createSourceChangeFinding`, which tells the operator to change the source manually. */
export const isSourceChangeFinding = ({ code }: Finding): boolean =>
  code === 'gitops-managed' || code === 'change-at-source';
