package flux

import (
	"cmp"
	"strings"

	"github.com/Masterminds/semver/v3"
	corev1 "k8s.io/api/core/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/bundles"
	"github.com/hubward/hubward/cli/importer/manifest"
)

const noVerification = "Hubward checks no signature; verify the chart yourself, and pin it with chart.digest"

// source is as much of a chart as one of Flux's sources says.
type source struct {
	chart spokev1.Chart

	// login is the content of chart.CredentialsSecretRef, or nil if the input lacks it.
	login map[string][]byte

	// obstacle says why no bundle can have the chart, and what to do.
	obstacle string
}

// chart gives the draft its chart, or leaves the release out.
func (c *converter) chart(o *manifest.Object, d *bundles.Draft) bool {
	spec := o.At("spec")
	var from source
	switch template, ref := spec.At("chart"), spec.At("chartRef"); {
	case template.Present() == ref.Present():
		spec.Refuse("needs exactly one of chart and chartRef")
		return false
	case ref.Present():
		from = c.follow(ref, o.Namespace, ociRepository, helmChart)
	default:
		template.At("metadata").Dismiss("it is for the HelmChart that Flux makes")
		from = c.chartSpec(template.At("spec"), o.Namespace)
	}
	if from.obstacle != "" {
		o.LeaveOut("%s", from.obstacle)
		return false
	}
	d.Spec.Chart = from.chart.DeepCopy()
	if from.login != nil {
		d.AddSecret(from.chart.CredentialsSecretRef.Name, from.login)
	}
	return true
}

// follow returns the source that a reference names, which must be of one of these kinds.
func (c *converter) follow(ref manifest.Field, namespace string, kinds ...string) source {
	ref.At("apiVersion").Strip()
	kind, name := manifest.Take[string](ref.At("kind")), manifest.Take[string](ref.At("name"))
	namespace = cmp.Or(manifest.Take[string](ref.At("namespace")), namespace)
	if kind == "" || name == "" {
		ref.Refuse("needs a kind and a name")
		return source{}
	}
	if kind != kinds[0] && kind != kinds[len(kinds)-1] {
		return source{obstacle: "its chart is in a " + kind + ", which Hubward cannot read; " + bundles.PushInstead}
	}
	o := bundles.Find(c.objects, kind, namespace, name)
	if o == nil {
		return source{obstacle: "the " + kind + " " + strings.TrimPrefix(namespace+"/"+name, "/") + " is not in the input; import the two together"}
	}
	if c.sources[o] == nil {
		c.sources[o] = new(c.read(o))
	}
	return *c.sources[o]
}

func (c *converter) read(o *manifest.Object) (from source) {
	spec := o.At("spec")
	spec.At("suspend").Dismiss("Hubward fetches a chart only when the spec changes")
	if o.Kind == helmChart {
		return c.chartSpec(spec, o.Namespace)
	}
	spec.At("interval").Dismiss(bundles.NoPolling)
	spec.At("timeout").Dismiss("Hubward has its own limit for a download")
	spec.At("accessFrom").Dismiss("Flux does not enforce it")
	spec.At("verify").Drop(noVerification)
	spec.At("passCredentials").Drop("Hubward sends a login only to the repository's own host; name the host that has the archives")
	spec.At("proxySecretRef").Drop("a source has no proxy of its own; set HTTPS_PROXY for the process that fetches it")
	const noIdentity = "Hubward logs in only with a Secret; name one in chart.credentialsSecretRef"
	spec.At("serviceAccountName").Drop(noIdentity)
	takeDefault(spec.At("provider"), "generic").Drop(noIdentity)

	from.chart.Repository, from.chart.PlainHTTP = manifest.Take[string](spec.At("url")), manifest.Take[bool](spec.At("insecure"))
	takeDefault(takeDefault(spec.At("type"), "default"), "oci") // The URL's scheme says the same.
	c.credentials(o, &from)
	if o.Kind == ociRepository {
		from.chart.Repository, from.chart.Name = bundles.SplitChartURL(from.chart.Repository)
		spec.At("layerSelector").Dismiss("Hubward takes the layer that has the chart")
		spec.At("ignore").Drop("Hubward reads the whole chart")
		from.chart.Version, from.obstacle = ociVersion(spec.At("ref"))
	}
	return from
}

// takeDefault accounts for a field that has this value, and returns the field.
func takeDefault(field manifest.Field, value string) manifest.Field {
	if manifest.Peek[string](field) == value {
		field.Strip()
	}
	return field
}

func ociVersion(ref manifest.Field) (version, obstacle string) {
	ref.At("digest").Drop("it is the digest of an OCI manifest, so the version counts instead; chart.digest takes the SHA-256 of the chart's archive")
	ref.At("semverFilter").Drop("a version has no filter; write the exact version")
	if field := ref.At("semver"); field.Set() {
		ref.At("tag").Dismiss("semver takes precedence")
		return bundles.Version(field, manifest.Take[string](field)), ""
	}
	version = strings.ReplaceAll(manifest.Take[string](ref.At("tag")), "_", "+")
	if _, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v")); err != nil {
		return "", "its OCIRepository names no version of the chart; write one, such as 1.2.3, in spec.ref.tag"
	}
	return version, ""
}

// chartSpec reads the spec of a HelmChart, or of a release's template for one.
func (c *converter) chartSpec(spec manifest.Field, namespace string) source {
	from := c.follow(spec.At("sourceRef"), namespace, helmRepository)
	name := manifest.Take[string](spec.At("chart"))
	// In a registry, the name may be a path below the repository.
	if folder, base := bundles.SplitChartURL(name); folder != "" && strings.HasPrefix(from.chart.Repository, "oci://") {
		from.chart.Repository, name = strings.TrimRight(from.chart.Repository, "/")+"/"+folder, base
	}
	from.chart.Name = name
	from.chart.Version = bundles.Version(spec.At("version"), manifest.Take[string](spec.At("version")))
	spec.At("interval").Dismiss(bundles.NoPolling)
	takeDefault(spec.At("reconcileStrategy"), "ChartVersion").Dismiss(bundles.NoPolling)
	spec.At("verify").Drop(noVerification)
	for _, key := range []string{"valuesFiles", "valuesFile"} {
		spec.At(key).Drop("Hubward reads only the chart's values.yaml; copy the other files' content into chart.values")
	}
	spec.At("ignoreMissingValuesFiles").Dismiss("no values file is read")
	return from
}

// credentials joins a repository's login and its CA, for which a chart has one Secret.
func (c *converter) credentials(o *manifest.Object, from *source) {
	var parts []string
	login, complete := map[string][]byte{}, true
	for _, key := range []string{"secretRef", "certSecretRef"} {
		field := o.At("spec", key)
		name := manifest.Take[string](field.At("name"))
		if name == "" {
			continue
		}
		parts = append(parts, name)
		secret := bundles.Find(c.objects, "Secret", o.Namespace, name)
		if secret == nil {
			complete = false
			continue
		}
		for key, value := range bundles.Data(secret) {
			switch key {
			case corev1.BasicAuthUsernameKey, corev1.BasicAuthPasswordKey, corev1.DockerConfigJsonKey, "ca.crt":
				login[key] = value
			case "caFile":
				login["ca.crt"] = value
			case corev1.TLSCertKey, "certFile":
				field.Warn("Hubward shows a repository no client certificate; give it a username and a password")
			}
		}
	}
	if len(parts) == 0 || complete && len(login) == 0 {
		return
	}
	from.chart.CredentialsSecretRef = &spokev1.SecretName{Name: bundles.QualifiedName(o.Namespace, parts...)}
	if complete {
		from.login = login
	} else {
		o.At().Note("its credentials become the Secret %s, which needs the login and the ca.crt of %s", from.chart.CredentialsSecretRef.Name, strings.Join(parts, " and "))
	}
}
