package v1alpha1

// PulsarConnection says how to reach a Pulsar cluster.
type PulsarConnection struct {
	// PulsarConfig is a ConfigMap with brokerServiceURL, and with webServiceURL
	// for packages, clean-up, and a Go function that starts at the earliest message.
	// +kubebuilder:validation:MinLength=1
	PulsarConfig string `json:"pulsarConfig"`

	// AuthSecret is a Secret with clientAuthenticationPlugin and
	// clientAuthenticationParameters, as for a token.
	// +optional
	AuthSecret string `json:"authSecret,omitempty"`

	// AuthConfig takes the place of authSecret.
	// +optional
	AuthConfig *PulsarAuth `json:"authConfig,omitempty"`

	// CleanupAuthConfig is what the clean-up Job uses, if that needs more rights.
	// +optional
	CleanupAuthConfig *PulsarAuth `json:"cleanupAuthConfig,omitempty"`

	// TLSSecret turns TLS on. It is a Secret with any of tlsTrustCertsFilePath,
	// tlsAllowInsecureConnection and tlsHostnameVerificationEnable.
	// +optional
	TLSSecret string `json:"tlsSecret,omitempty"`

	// TLSConfig takes the place of tlsSecret.
	// +optional
	TLSConfig *PulsarTLS `json:"tlsConfig,omitempty"`
}

// PulsarTLS says whom to trust.
// +kubebuilder:validation:XValidation:rule="!self.?enabled.orValue(false) || (size(self.?certSecretName.orValue(\"\")) == 0) == (size(self.?certSecretKey.orValue(\"\")) == 0)",message="set certSecretName and certSecretKey together"
type PulsarTLS struct {
	// Enabled turns TLS on. Without it, the other fields have no effect.
	// +optional
	Enabled bool `json:"enabled,omitempty"`

	// AllowInsecure accepts any certificate.
	// +optional
	AllowInsecure bool `json:"allowInsecure,omitempty"`

	// HostnameVerification requires that the certificate names the broker. The
	// default is true, unless allowInsecure is set.
	// +optional
	HostnameVerification *bool `json:"hostnameVerification,omitempty"`

	// CertSecretName is a Secret with the CAs to trust.
	// +optional
	CertSecretName string `json:"certSecretName,omitempty"`

	// CertSecretKey is the key within it.
	// +optional
	CertSecretKey string `json:"certSecretKey,omitempty"`
}

// PulsarAuth is one way to authenticate.
// +kubebuilder:validation:XValidation:rule="has(self.oauth2Config) != has(self.genericAuth)",message="set exactly one of oauth2Config and genericAuth"
type PulsarAuth struct {
	// OAuth2Config gets tokens with client credentials.
	// +optional
	OAuth2Config *PulsarOAuth2 `json:"oauth2Config,omitempty"`

	// GenericAuth names any of Pulsar's plugins.
	// +optional
	GenericAuth *PulsarGenericAuth `json:"genericAuth,omitempty"`
}

// PulsarOAuth2 is OAuth 2.0's client credentials flow.
type PulsarOAuth2 struct {
	// IssuerURL is the authorization server.
	IssuerURL string `json:"issuerUrl"`

	// Audience identifies the Pulsar cluster.
	Audience string `json:"audience"`

	// Scope is the access to ask for.
	// +optional
	Scope string `json:"scope,omitempty"`

	// KeySecretName is a Secret with a JSON file of client_id and client_secret.
	// +kubebuilder:validation:MinLength=1
	KeySecretName string `json:"keySecretName"`

	// KeySecretKey is the key within it.
	// +kubebuilder:validation:MinLength=1
	KeySecretKey string `json:"keySecretKey"`
}

// PulsarGenericAuth is a plugin and its parameters.
type PulsarGenericAuth struct {
	// ClientAuthenticationPlugin is the plugin's class.
	ClientAuthenticationPlugin string `json:"clientAuthenticationPlugin"`

	// ClientAuthenticationParameters show in the pod's spec. Keep a token in
	// authSecret instead.
	ClientAuthenticationParameters string `json:"clientAuthenticationParameters"`
}

// StatefulConfig is a function's state store.
type StatefulConfig struct {
	// Pulsar is the store.
	Pulsar PulsarStateStore `json:"pulsar"`
}

// PulsarStateStore is where Pulsar's runtime keeps state.
type PulsarStateStore struct {
	// ServiceURL is its address, such as bk://bookie:4181.
	// +kubebuilder:validation:MinLength=1
	ServiceURL string `json:"serviceUrl"`

	// JavaProvider replaces BookKeeper's table service, for Java.
	// +optional
	JavaProvider *StateStoreProvider `json:"javaProvider,omitempty"`
}

// StateStoreProvider is an implementation of the state store.
type StateStoreProvider struct {
	// ClassName is its class.
	// +kubebuilder:validation:MinLength=1
	ClassName string `json:"className"`
}
