import { argoCdForm } from './argo-cd/form.ts';
import { codeForm } from './code/form.ts';
import { fluxForm } from './flux/form.ts';
import type { Form } from './form.ts';
import { helmForm } from './helm/form.ts';
import { kubectlForm } from './kubectl/form.ts';
import { kustomizeForm } from './kustomize/form.ts';
import { manifestsForm } from './manifests/form.ts';
import { terraformForm } from './terraform/form.ts';

/** Declarations are reported in this order. */
export const FORMS: Form[] = [
  kustomizeForm,
  manifestsForm,
  helmForm,
  kubectlForm,
  argoCdForm,
  fluxForm,
  codeForm,
  terraformForm,
];
