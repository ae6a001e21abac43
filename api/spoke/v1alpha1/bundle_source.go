package v1alpha1

import "k8s.io/apimachinery/pkg/runtime"

// Remote is what a chart and an artifact have in common.
type Remote struct {
	// Digest is the SHA-256 of the archive, as sha256:<64 hexadecimal digits>. Other content is
	// refused. Absent, the archive that is found first is kept until the spec changes. The hub
	// fills it in for the clusters.
	// +kubebuilder:validation:MaxLength=71
	// +kubebuilder:validation:Pattern=`^sha256:[0-9a-f]{64}$`
	// +optional
	Digest string `json:"digest,omitempty"`

	// CredentialsSecretRef names a Secret with username and password, or .dockerconfigjson, and
	// with ca.crt for a private CA. Only the hub reads a policy's, and it never travels.
	// +optional
	CredentialsSecretRef *SecretName `json:"credentialsSecretRef,omitempty"`

	// PlainHTTP reaches an OCI registry without TLS. A registry on loopback does not need it.
	// +optional
	PlainHTTP bool `json:"plainHTTP,omitempty"`
}

// SecretName names a Secret in the namespace of the policy or bundle. For a cluster-scoped
// kind, that is the namespace in which Hubward's chart is installed.
type SecretName struct {
	// Name of the Secret.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`
}

// Chart is a Helm chart, and the values of its release.
type Chart struct {
	// Repository is the URL of a chart repository, with https://, http:// or oci://.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="self.matches('^(https?|oci)://[^/@]+(/.*)?$')",message="must begin with https://, http:// or oci://, and have no login; use credentialsSecretRef for that"
	Repository string `json:"repository"`

	// Name is the chart's name in the repository.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9][-A-Za-z0-9_.]*$`
	Name string `json:"name"`

	// Version is the chart's version, or a range such as 4.x. A range is resolved when the
	// spec changes, and not when a new version is published.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	Version string `json:"version"`

	Remote `json:",inline"`

	// ReleaseName is the name of the Helm release. Absent, it is the bundle's name.
	// +kubebuilder:validation:MaxLength=53
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +optional
	ReleaseName string `json:"releaseName,omitempty"`

	// Values override those of the chart, and those of valuesFrom.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Values *runtime.RawExtension `json:"values,omitempty"`

	// ValuesFrom are values that are kept in Secrets. Later ones override earlier ones.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +optional
	ValuesFrom []ValuesSource `json:"valuesFrom,omitempty"`
}

// ValuesSource is a values file in a Secret.
type ValuesSource struct {
	// SecretRef names the Secret. A policy's must be shared.
	SecretRef SecretName `json:"secretRef"`

	// Key is the Secret's key. Absent, it is values.yaml.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Key string `json:"key,omitempty"`
}

// Artifact is a gzipped tarball in an OCI registry, as `hubward bundle create --push`
// and `flux push artifact` write it.
type Artifact struct {
	// URL is oci://host/repository, with a tag or a digest.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="self.matches('^oci://[^/@]+/[^:@]+[:@].+$')",message="must be oci://host/repository:tag, or have @sha256:… in place of the tag"
	URL string `json:"url"`

	// Path is the folder to apply. If it has a kustomization.yaml, Kustomize builds it.
	// Otherwise its YAML and JSON files are read, with those of its subfolders.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Path string `json:"path,omitempty"`

	Remote `json:",inline"`
}
