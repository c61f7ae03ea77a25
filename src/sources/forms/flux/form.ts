import type { Form } from '../form.ts';
import { readHelmRelease } from './helm-release.ts';
import { addImagePolicyRules } from './image-policy.ts';
import { readFluxKustomization } from './kustomization.ts';

const OVERRIDE_KEY = /^ {1,4}(?:components|images|patches\w*|postBuild):/m;

const hasKustomization = (content: string): boolean => content.includes('kustomize.toolkit.fluxcd.io');

export const fluxForm: Form = {
  contentMatchers: { controller: (content) => hasKustomization(content) && OVERRIDE_KEY.test(content) },
  appliesDirectories: hasKustomization,
  controllers: {
    HelmRelease: (context, resource, listResources) => readHelmRelease(context, resource, listResources()),
    Kustomization: readFluxKustomization,
  },
  refineDeclaration: addImagePolicyRules,
};
