package translate

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gwv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/gateway-api/pkg/features"

	"example.com/plateau/kubernetes/internal/api"
	"example.com/plateau/kubernetes/internal/objects"
)

// supportedFeatures are listed one by one, so that a newer Gateway API claims nothing by itself.
var supportedFeatures = []features.FeatureName{
	features.SupportGateway,
	features.SupportGatewayAddressEmpty,
	features.SupportGatewayBackendClientCertificate,
	features.SupportGatewayFrontendClientCertificateValidation,
	features.SupportGatewayFrontendClientCertificateValidationInsecureFallback,
	features.SupportGatewayHTTPListenerIsolation,
	features.SupportGatewayHTTPSListenerDetectMisdirectedRequests,
	features.SupportGatewayInfrastructure,
	features.SupportGatewayPort8080,
	features.SupportGatewayStaticAddresses,
	features.SupportListenerSet,
	features.SupportReferenceGrant,
	features.SupportBackendTLSPolicy,
	features.SupportBackendTLSPolicySANValidation,
	features.SupportGRPCRoute,
	features.SupportGRPCRouteNamedRouteRule,
	features.SupportHTTPRoute,
	features.SupportHTTPRoute303RedirectStatusCode,
	features.SupportHTTPRoute307RedirectStatusCode,
	features.SupportHTTPRoute308RedirectStatusCode,
	features.SupportHTTPRouteBackendProtocolH2C,
	features.SupportHTTPRouteBackendProtocolWebSocket,
	features.SupportHTTPRouteBackendRequestHeaderModification,
	features.SupportHTTPRouteBackendTimeout,
	features.SupportHTTPRouteCORS,
	features.SupportHTTPRouteDestinationPortMatching,
	features.SupportHTTPRouteHostRewrite,
	features.SupportHTTPRouteMethodMatching,
	features.SupportHTTPRouteNamedRouteRule,
	features.SupportHTTPRouteParentRefPort,
	features.SupportHTTPRoutePathRedirect,
	features.SupportHTTPRoutePathRewrite,
	features.SupportHTTPRoutePortRedirect,
	features.SupportHTTPRouteQueryParamMatching,
	features.SupportHTTPRouteRequestMirror,
	features.SupportHTTPRouteRequestMultipleMirrors,
	features.SupportHTTPRouteRequestPercentageMirror,
	features.SupportHTTPRouteRequestTimeout,
	features.SupportHTTPRouteResponseHeaderModification,
	features.SupportHTTPRouteRetry,
	features.SupportHTTPRouteRetryBackendTimeout,
	features.SupportHTTPRouteRetryConnectionError,
	features.SupportHTTPRouteSchemeRedirect,
}

// classStatus returns nil for another controller's class.
func (t *translation) classStatus(name string) *gwv1.GatewayClassStatus {
	return objects.Memo(t.store, objects.Key{Kind: "class status", Name: name}, func() *gwv1.GatewayClassStatus {
		class := objects.Get[gwv1.GatewayClass](t.store, "", name)
		if class.Spec.ControllerName != api.ControllerName {
			return nil
		}
		status := &gwv1.GatewayClassStatus{
			Conditions: []metav1.Condition{condition(gwv1.GatewayClassConditionStatusAccepted, t.classSettings(class).problem, class.Generation)},
		}
		for _, feature := range slices.Sorted(slices.Values(supportedFeatures)) {
			status.SupportedFeatures = append(status.SupportedFeatures, gwv1.SupportedFeature{Name: gwv1.FeatureName(feature)})
		}
		return status
	})
}

func (t *translation) classSettings(class *gwv1.GatewayClass) *settings {
	ref := class.Spec.ParametersRef
	if ref == nil {
		return defaultSettings()
	}
	return t.settings(string(ref.Group), string(ref.Kind), string(ptr.Deref(ref.Namespace, "")), ref.Name)
}

// classOf returns nil if the Gateway or its class does not exist.
func (t *translation) classOf(gateway objects.Key) *gwv1.GatewayClass {
	object, _ := t.store.Find(gateway).(*gwv1.Gateway)
	if object == nil {
		return nil
	}
	return objects.Get[gwv1.GatewayClass](t.store, "", string(object.Spec.GatewayClassName))
}
