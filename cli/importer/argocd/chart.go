package argocd

import (
	"cmp"
	"os"
	"regexp"
	"strings"

	"helm.sh/helm/v4/pkg/strvals"
	corev1 "k8s.io/api/core/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/bundles"
	"github.com/hubward/hubward/cli/importer/manifest"
)

const ociScheme = "oci://"

// isChart reports whether a source is a chart in a repository. With oci://, the URL names the chart itself.
func isChart(source manifest.Field) bool {
	return source.At("chart").Set() || strings.HasPrefix(manifest.Peek[string](source.At("repoURL")), ociScheme) && source.At("helm").Present()
}

func (c *converter) chart(source manifest.Field, app environment, d *bundles.Draft) {
	helm, url := source.At("helm"), manifest.Take[string](source.At("repoURL"))
	chart := &spokev1.Chart{Repository: url, Name: manifest.Take[string](source.At("chart"))}
	switch {
	case strings.HasPrefix(url, ociScheme):
		if repository, name := bundles.SplitChartURL(url); chart.Name == "" || chart.Name == name {
			chart.Repository, chart.Name = repository, name
		}
	case !strings.Contains(url, "://"):
		chart.Repository = ociScheme + url
	}
	if folder, name := bundles.SplitChartURL(chart.Name); folder != "" && strings.HasPrefix(chart.Repository, ociScheme) {
		chart.Repository, chart.Name = strings.TrimRight(chart.Repository, "/")+"/"+folder, name
	}
	app.url, app.revision = url, manifest.Take[string](source.At("targetRevision"))
	chart.Version = bundles.Version(source.At("targetRevision"), app.revision)
	chart.ReleaseName = cmp.Or(manifest.Take[string](helm.At("releaseName")), app.name)
	chart.Values = bundles.Raw(values(helm, app))
	d.Spec.Chart, d.Spec.TargetNamespace = chart, cmp.Or(manifest.Take[string](helm.At("namespace")), app.namespace)
	c.credentials(url, d)

	source.At("path").Dismiss("a chart from a repository has none")
	source.At("name").Dismiss("it is for Argo CD's interface")
	for _, key := range []string{"valueFiles", "fileParameters"} {
		helm.At(key).Drop("the import cannot read these files, so their values are missing; copy them into chart.values before you apply it")
	}
	helm.At("ignoreMissingValueFiles").Dismiss("no values file is read")
	helm.At("version").Dismiss("Hubward has one version of Helm")
	helm.At("skipTests").Dismiss("Hubward runs no Helm tests")
	helm.At("skipCrds").Drop("Hubward creates and upgrades the chart's crds/; check that no other release has them")
	helm.At("skipSchemaValidation").Drop("Hubward checks the values against the chart's schema; correct them")
	helm.At("passCredentials").Drop("Hubward sends a login only to the repository's own host; name the host that has the archives")
	for _, key := range []string{"kubeVersion", "apiVersions"} {
		helm.At(key).Drop("a chart sees the real version and APIs of each cluster; set what depends on them in chart.values")
	}
}

// unquoted finds the plain scalars of a values file that have no space.
var unquoted = regexp.MustCompile(`(?m)[:-] +(\S+) *$`)

func values(helm manifest.Field, app environment) bundles.Values {
	var all bundles.Values
	if text := helm.At("values"); helm.At("valuesObject").Present() {
		text.Dismiss("Argo CD ignores it beside valuesObject")
		all = bundles.TakeValues(helm.At("valuesObject"))
	} else {
		file := manifest.Take[string](text)
		var err error
		if all, err = bundles.ParseValues([]byte(file)); err != nil {
			text.Refuse("is no values file: %v", err)
		}
		for _, match := range unquoted.FindAllStringSubmatch(file, -1) {
			if _, isLabel := bundles.LabelOf(match[1]); isLabel {
				text.Note(bundles.LabelIsText)
			}
		}
	}
	all = bundles.Merge(nil, all)
	// Helm reads each --set before any --set-string.
	for _, asString := range []bool{false, true} {
		for _, item := range helm.At("parameters").Items() {
			if manifest.Peek[bool](item.At("forceString")) == asString {
				setParameter(item, app, all)
			}
		}
	}
	return all
}

var bareComma = regexp.MustCompile(`\\?,`)

func setParameter(item manifest.Field, app environment, values bundles.Values) {
	name, parse := manifest.Take[string](item.At("name")), strvals.ParseInto
	value := app.expand(item.At("value"), manifest.Take[string](item.At("value")))
	if manifest.Take[bool](item.At("forceString")) {
		parse = strvals.ParseIntoString
	} else if _, isLabel := bundles.LabelOf(value); isLabel {
		item.Note(bundles.LabelIsText)
	}
	if isList := strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}"); !isList {
		value = bareComma.ReplaceAllLiteralString(value, `\,`)
	}
	if name == "" || parse(name+"="+value, values) != nil {
		item.Refuse("is not what helm --set takes, or does not fit the other values")
	}
}

// environment has the variables that Argo CD fills into a parameter.
type environment struct{ name, namespace, project, url, revision string }

func (e environment) expand(field manifest.Field, value string) string {
	known := map[string]string{
		"$": "$", "ARGOCD_APP_NAME": e.name, "ARGOCD_APP_NAMESPACE": e.namespace, "ARGOCD_APP_PROJECT_NAME": e.project,
		"ARGOCD_APP_SOURCE_REPO_URL": e.url, "ARGOCD_APP_SOURCE_TARGET_REVISION": e.revision,
	}
	return os.Expand(value, func(variable string) string {
		value, isKnown := known[variable]
		if !isKnown {
			field.Warn("has a $variable that the import does not know, and which becomes empty; write its value, or $$ for a dollar sign")
		}
		return value
	})
}

// repository is a Secret with the login for a repository, or for all that begin with its URL.
type repository struct {
	secret   *manifest.Object
	data     map[string][]byte
	isPrefix bool
}

func (r repository) url() string { return normalize(string(r.data["url"])) }

func normalize(url string) string {
	return strings.ToLower(strings.TrimRight(strings.TrimPrefix(strings.TrimSpace(url), ociScheme), "/"))
}

// credentials gives a chart the login of its own repository, or else that with the longest prefix.
func (c *converter) credentials(url string, d *bundles.Draft) {
	var login *repository
	for _, r := range c.repositories {
		exact := !r.isPrefix && r.url() == normalize(url)
		if !exact && (!r.isPrefix || r.url() == "" || !strings.HasPrefix(normalize(url), r.url())) {
			continue
		}
		d.Spec.Chart.PlainHTTP = d.Spec.Chart.PlainHTTP || string(r.data["insecureOCIForceHttp"]) == "true"
		if string(r.data["insecure"]) == "true" || r.data["tlsClientCertData"] != nil {
			r.secret.At().Warn("Hubward always verifies a repository, and shows it no client certificate; give the chart's Secret a ca.crt, and a username and password")
		}
		if r.data[corev1.BasicAuthPasswordKey] != nil && (login == nil || exact || login.isPrefix && len(r.url()) > len(login.url())) {
			login = &r
		}
	}
	if login != nil {
		name := bundles.QualifiedName(login.secret.Namespace, login.secret.Name)
		d.Spec.Chart.CredentialsSecretRef = &spokev1.SecretName{Name: name}
		d.AddSecret(name, map[string][]byte{
			corev1.BasicAuthUsernameKey: append([]byte{}, login.data[corev1.BasicAuthUsernameKey]...), corev1.BasicAuthPasswordKey: login.data[corev1.BasicAuthPasswordKey],
		})
	}
}
