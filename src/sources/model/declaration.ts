// What a repository declares about one autoscaler, whatever the form.
import type { Autoscaler } from '../../domain/autoscaler/autoscaler.ts';
import type { Access } from '../../domain/model/rbac.ts';
import type { Change, ChangeTarget } from '../edit/changes.ts';
import type { Layer } from './layers.ts';
import type { Location, SourceText } from './text.ts';
import type { UnknownValue, Value } from './value.ts';

/** A release of the upstream chart. */
export interface ChartRelease {
  name: string;
  namespace?: string;
  /**
   * A version or a range. An empty string stands for the newest version. Undefined if the repository does not show it,
   * as for a values file that nothing references.
   */
  version?: Value;
  layers: Layer[];
  locate: () => Location | undefined;
}

export interface ObjectId {
  name: string;
  namespace: string;
}

/** A Kubernetes object. */
export interface Resource {
  value: Value;
  /** The release that renders it. */
  chart?: ChartRelease;
  /** The name with Kustomize's prefixes and suffixes. `value` and the references to it keep the original name. */
  currentName?: string;
  /** The identifiers that it had before Kustomize's transformers, oldest first. */
  previousIds?: ObjectId[];
  /** Set on an unknown `value` that is known to hold an autoscaler. */
  isAutoscaler?: true;
  /** A construct that may change any part of the object, and so of the objects that it installs. */
  unsupportedCause?: UnknownValue;
  deliveryRules?: DeliveryRule[];
}

/** Finds a change without which a controller would not deploy the other changes, or would revert them. */
export type DeliveryRule = (target: ChangeTarget) => Change | undefined;

type AccessDecision =
  | { kind: 'allowed' }
  | { kind: 'denied' }
  | { kind: 'unknown'; reason: string }
  /** The files declare the autoscaler's RBAC, but no ClusterRoleBinding has its service account. */
  | { kind: 'unbound'; reason: string };

export interface Installation {
  kind: 'installation';
  location: Location;
  autoscaler: Autoscaler;
  /** The container's `image`, and its `command` and `args`. */
  image: SourceText;
  argv: Value[];
  chart?: ChartRelease;
  deliveryRules?: DeliveryRule[];
  /** The `priorities` of the priority expander's ConfigMap, if the files declare it. */
  priorities?: string;
  /** Decides whether the autoscaler's service account has `access`. */
  reviewAccess: (access: Access) => AccessDecision;
  /** Lists the roles through which `access` could be granted. */
  listRoles: (access: Access) => Value[];
}

/** An autoscaler whose image cannot be evaluated. */
export interface UnsupportedDeclaration {
  kind: 'unsupported';
  location: Location;
  cause: UnknownValue;
}

export type Declaration = Installation | UnsupportedDeclaration;
