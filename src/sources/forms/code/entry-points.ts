// Programs that declare the autoscaler. They are recognized and never run.
import { createUnsupportedGroup, type EntryPointFinder } from '../../context.ts';

export const CODE_PATH = /\.(?:[cm]?[jt]s|py|go|java|cs|jsonnet|libsonnet|cue|tf\.json)$/;

const TEST_PATH = /(?:^|\/)(?:tests?|examples?)\/|[._](?:test|spec)\./;
const LANGUAGES = [
  ['jsonnet', /\.(?:jsonnet|libsonnet)$/],
  ['CUE', /\.cue$/],
  ['Terraform JSON', /\.tf\.json$/],
] as const;
const FRAMEWORKS = [
  ['Pulumi', /pulumi/i],
  ['CDK', /aws[-_]cdk|awscdk|Amazon\.CDK|cdk8s|cdktf|["']constructs["']/],
] as const;
const DECLARATION =
  /autoscaling\/cluster-autoscaler|kubernetes\.github\.io\/autoscaler|(?:chart|Release|Chart)\W{1,20}(?:\w+\W{1,5})?cluster-autoscaler|new [\w.]*ClusterAutoScalerAddOn/i;

export const findCodeEntryPoints: EntryPointFinder = ({ candidatePaths, peekFile }) =>
  [...candidatePaths]
    .filter((path) => CODE_PATH.test(path) && !TEST_PATH.test(path))
    .flatMap((path) => {
      const text = peekFile(path);
      const offset = text?.value.search(DECLARATION) ?? -1;
      const [name] =
        LANGUAGES.find(([, pattern]) => pattern.test(path)) ??
        FRAMEWORKS.find(([, pattern]) => pattern.test(text?.value ?? '')) ??
        [];
      return text && name && offset >= 0
        ? { path, read: () => [createUnsupportedGroup(`a ${name} program`, () => text.locate(offset))] }
        : [];
    });
