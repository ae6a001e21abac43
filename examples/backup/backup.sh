#!/bin/sh
# backup.sh FOLDER saves the hub of kubectl's current context in a new folder,
# which then holds the CA's key. It needs only kubectl. See docs/operating/backup.md.
set -eu

[ $# = 1 ] || { echo "usage: [HUBWARD_NAMESPACE=hubward-system] $0 FOLDER" >&2; exit 2; }
folder=${1%/} namespace=${HUBWARD_NAMESPACE:-hubward-system}
[ ! -e "$folder" ] || { echo "$folder exists; name a new folder" >&2; exit 1; }

# kubectl api-resources would fail for any aggregated API that is down.
crds=$(kubectl get customresourcedefinitions --output name)
crds=$(printf '%s\n' "$crds" | sed -n 's|.*/\(.*\.hub\.hubward\.dev\)$|\1|p')
policies=$(printf '%s\n' "$crds" | grep 'policies\.' | paste -s -d , -)
if [ -z "$policies" ] || ! kubectl get configmap hubward-hub --namespace "$namespace" >/dev/null; then
  echo "found no hub in the namespace $namespace; check kubectl's context, and HUBWARD_NAMESPACE" >&2
  exit 1
fi

# The folder gets its name last, so that half a backup never looks like a whole.
umask 077
work=$(mktemp -d "$folder.XXXXXX")
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM

# objects prints what `kubectl get` finds, one object a line.
objects() { kubectl get "$@" --output 'jsonpath={range .items[*]}{@}{"\n"}{end}'; }

# edit FILE PATCH OUTPUT prints a file's objects, patched on this machine. As
# YAML, kubectl would print them with no separator.
edit() { [ ! -s "$1" ] || kubectl patch --local --filename "$1" --type merge --patch "$2" --output "$3"; }

# keep NAME turns $work/found into NAME.json, less what belongs to this API
# server. An owner's UID would be unknown on the next, whose garbage collector
# would then delete the object.
keep() {
  edit "$work/found" '{"status": null, "metadata": {"uid": null, "resourceVersion": null, "generation": null, "creationTimestamp": null,
    "deletionTimestamp": null, "deletionGracePeriodSeconds": null, "ownerReferences": null, "managedFields": null}}' json >"$work/$1.json"
}

save() {
  name=$1
  shift
  objects "$@" >"$work/found"
  keep "$name"
}

# names CONDITION lists the objects of $work/found for which a Go template's
# condition holds, in a form that kubectl's --filename takes.
names() {
  edit "$work/found" '{}' 'go-template={{if '"$1"'}}{"apiVersion": "{{.apiVersion}}", "kind": "{{.kind}}", "metadata": {"name": "{{.metadata.name}}"
    {{- with .metadata.namespace}}, "namespace": "{{.}}"{{end}}}}{{"\n"}}{{end}}'
}

# managers NAME notes who has set which field, for those objects of $work/found
# that somebody applies on the server. Each line has a kind, a name, a namespace
# with a slash before it, and the list.
managers() {
  edit "$work/found" '{}' 'jsonpath={.kind} {.metadata.name} /{.metadata.namespace} {.metadata.managedFields}{"\n"}' >"$work/all"
  sed -n '/"operation":"Apply"/p' "$work/all" >"$work/$1-managers.txt"
  rm "$work/all"
}

# shellcheck disable=SC2086 # Each CRD is an argument.
save crds customresourcedefinitions $crds
save secrets secrets --namespace "$namespace" --selector 'hubward.dev/share!=true' --field-selector 'type!=kubernetes.io/service-account-token'
save issuers issuers.cert-manager.io,certificates.cert-manager.io --namespace "$namespace" --selector 'app.kubernetes.io/part-of!=hubward'
# A hub of the first release has neither of these kinds, nor ContractHistories.
newer=$(printf '%s\n' "$crds" | grep -E '^(clustergrants|maintenancewindows)\.' | paste -s -d , -)
save fleet "spokes.hub.hubward.dev,jointokens.hub.hubward.dev${newer:+,$newer}"
managers fleet

# Revisions are read before policies. Beside a newer revision, an older spec
# would count as an edit, and would ship again even if it had failed.
save revisions controllerrevisions --namespace "$namespace" --selector hubward.dev/policy
save policies "$policies" --all-namespaces
managers policies
names .metadata.deletionTimestamp >"$work/policies-deleting.json"
names 'not (or .spec.suspend .metadata.deletionTimestamp)' >"$work/policies-active.json"
save contracts contracts.hub.hubward.dev
names .metadata.deletionTimestamp >"$work/contracts-deleting.json"
# Histories are read after Contracts, so that they have the end of each one that is gone.
if printf '%s\n' "$crds" | grep -q '^contracthistories\.'; then
  save histories contracthistories.hub.hubward.dev
fi

save tombstones tombstones.hub.hubward.dev
save shared secrets,configmaps --all-namespaces --selector hubward.dev/share=true
managers shared

# The login for a BundlePolicy's source lies in the policy's namespace, and is not shared.
edit "$work/policies.json" '{}' 'jsonpath={.kind} {.metadata.namespace} {..credentialsSecretRef.name}{"\n"}' >"$work/named"
while read -r kind within logins; do
  [ "$kind" = BundlePolicy ] || continue
  for login in $logins; do
    objects secrets --namespace "$within" --field-selector "metadata.name=$login"
  done
done <"$work/named" >"$work/found"
keep logins

used=$(edit "$work/policies.json" '{}' 'jsonpath={.metadata.namespace} ' && edit "$work/shared.json" '{}' 'jsonpath={.metadata.namespace} ')
# shellcheck disable=SC2086 # Each namespace is a word.
used=$(printf '%s\n' "$namespace" $used | sort -u | paste -s -d , -)
save namespaces namespaces --selector "kubernetes.io/metadata.name in ($used)"

rm "$work/found" "$work/named"
echo "$namespace" >"$work/namespace"
mv "$work" "$folder"
echo "Saved the hub in $folder. It holds the CA's key and every shared Secret: store it encrypted."
