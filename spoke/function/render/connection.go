package render

import (
	"path"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

const (
	oauth2Plugin = "org.apache.pulsar.client.impl.auth.oauth2.AuthenticationOAuth2"

	verifyVariable = "tlsHostnameVerificationEnable"
)

// connect gives a container a Pulsar connection, in the variables that the
// scripts read. Its volumes' names start with role.
func connect(pod *corev1.PodSpec, c *corev1.Container, role string, pulsar *spokev1.PulsarConnection, auth *spokev1.PulsarAuth) {
	set := func(name, value string) { c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: literal(value)}) }
	setAll := func(secret string) {
		c.EnvFrom = append(c.EnvFrom, corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: local(secret)}})
	}
	c.EnvFrom = append(c.EnvFrom, corev1.EnvFromSource{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: local(pulsar.PulsarConfig)}})

	switch {
	case auth != nil && auth.OAuth2Config != nil:
		o := auth.OAuth2Config
		file := mountKey(pod, c, role+"-oauth2", "/etc/oauth2", o.KeySecretName, o.KeySecretKey)
		set("clientAuthenticationPlugin", oauth2Plugin)
		set("clientAuthenticationParameters", oauth2Parameters(o, file))
		set("oauth2KeyFile", file)
		set("oauth2Issuer", o.IssuerURL)
		set("oauth2Audience", o.Audience)
		set("oauth2Scope", o.Scope)
	case auth != nil && auth.GenericAuth != nil:
		set("clientAuthenticationPlugin", auth.GenericAuth.ClientAuthenticationPlugin)
		set("clientAuthenticationParameters", auth.GenericAuth.ClientAuthenticationParameters)
	case pulsar.AuthSecret != "":
		setAll(pulsar.AuthSecret)
	}

	switch tls := pulsar.TLSConfig; {
	case tls != nil && tls.Enabled:
		set("useTls", "true")
		set("tlsAllowInsecureConnection", strconv.FormatBool(tls.AllowInsecure))
		set(verifyVariable, strconv.FormatBool(ptr.Deref(tls.HostnameVerification, !tls.AllowInsecure)))
		if tls.CertSecretName != "" {
			set("tlsTrustCertsFilePath", mountKey(pod, c, role+"-tls", "/etc/tls/pulsar-functions", tls.CertSecretName, tls.CertSecretKey))
		}
	case tls == nil && pulsar.TLSSecret != "":
		set("useTls", "true")
		setAll(pulsar.TLSSecret)
	}
}

// WithoutNeedlessOptOuts returns spec without each `hostnameVerification: false` that asks
// nothing new of pod, because that does not verify the name as it is.
func WithoutNeedlessOptOuts(spec *spokev1.FunctionSpec, pod *corev1.PodSpec) *spokev1.FunctionSpec {
	verifies := func(c corev1.Container) bool {
		return slices.Contains(c.Env, corev1.EnvVar{Name: verifyVariable, Value: "true"})
	}
	drop := func(p *spokev1.PulsarConnection, users []corev1.Container) {
		if p != nil && p.TLSConfig != nil && ptr.Equal(p.TLSConfig.HostnameVerification, new(false)) && !slices.ContainsFunc(users, verifies) {
			p.TLSConfig.HostnameVerification = nil
		}
	}
	s := spec.DeepCopy()
	drop(&s.Pulsar, pod.Containers)
	drop(s.PulsarPackageService, pod.InitContainers)
	return s
}

// oauth2Parameters has both the Java client's spellings, and the C++
// client's, which Python uses.
func oauth2Parameters(o *spokev1.PulsarOAuth2, file string) string {
	parameters := map[string]string{
		"type": "client_credentials", "audience": o.Audience,
		"issuerUrl": o.IssuerURL, "privateKey": "file://" + file,
		"issuer_url": o.IssuerURL, "private_key": file,
	}
	if o.Scope != "" {
		parameters["scope"] = o.Scope
	}
	return encode(parameters)
}

// mountKey mounts one key of a Secret in a folder, and returns the file's path.
func mountKey(pod *corev1.PodSpec, c *corev1.Container, volume, dir, secret, key string) string {
	mount(pod, c, volume, dir, corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{
		SecretName: secret, Items: []corev1.KeyToPath{{Key: key, Path: key}},
	}})
	return path.Join(dir, key)
}

// mount adds a volume to the pod, under a name that users cannot take, and
// mounts it in the container.
func mount(pod *corev1.PodSpec, c *corev1.Container, volume, dir string, source corev1.VolumeSource) corev1.VolumeMount {
	m := corev1.VolumeMount{Name: "hubward-" + volume, MountPath: dir}
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: m.Name, VolumeSource: source})
	c.VolumeMounts = append(c.VolumeMounts, m)
	return m
}

func local(name string) corev1.LocalObjectReference { return corev1.LocalObjectReference{Name: name} }
