//! DescribeInstances: the only code that uses the AWS SDK.
//!
//! The SDK signs, sends and parses. Retries, name look-ups and role credentials are ours: its
//! credential chain would send metadata requests through a proxy, and its resolver would load NSS
//! modules into a static binary.

use super::{
    imds,
    instance::{Description, Ec2Instance, bad_variable, is_true, variable},
};
use crate::{
    cloud::asking::{Asking, Metadata},
    document::text,
    model::{Fault, FaultKind, is_made_of},
    net::{
        backoff,
        dns::Dns,
        http::{required, shaped},
        retry::{AttemptError, REPLY_LIMIT, Tries, root_cause},
    },
};
use aws_config::{BehaviorVersion, environment::EnvironmentVariableCredentialsProvider};
use aws_sdk_ec2::{
    Client, Config,
    config::{
        ConfigBag, Credentials, IdentityCache, Intercept, ProvideCredentials, Region,
        RuntimeComponents, StalledStreamProtectionConfig,
        endpoint::{DefaultResolver, Params, ResolveEndpoint},
        interceptors::BeforeDeserializationInterceptorContextMut,
        retry::RetryConfig,
        timeout::TimeoutConfig,
    },
    error::{BoxError, ProvideErrorMetadata, SdkError},
    operation::describe_instances::DescribeInstancesError,
};
use aws_smithy_http_client::{Connector, proxy::ProxyConfig, tls};
use aws_smithy_runtime_api::client::{
    dns::{DnsFuture, ResolveDns, ResolveDnsError},
    http::{SharedHttpClient, SharedHttpConnector, http_client_fn},
};
use aws_smithy_types::body::SdkBody;
use serde_json::Value;
use std::time::{Duration, Instant};

/// A new role's credentials reach the metadata service within this time.
const ROLE_WAIT: Duration = Duration::from_secs(10);

/// With `needs_name`, an empty private DNS name means "ask again".
pub async fn describe(
    asking: &Asking<'_>,
    instance: &Ec2Instance,
    needs_name: bool,
) -> Result<Description, Fault> {
    let (now, deadline) = (Instant::now(), asking.deadline);
    let metadata = imds::connect(asking)?;
    let role_wait = if asking.dry_run {
        ROLE_WAIT.min(deadline.saturating_duration_since(now) / 2)
    } else {
        ROLE_WAIT
    };
    let region = match &instance.region {
        Some(region) => region.clone(),
        None => metadata.required(imds::REGION, imds::place).await?,
    };
    let endpoint = endpoint(instance, &region).await?;
    let config = Config::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::new(region))
        .endpoint_url(&endpoint)
        .credentials_provider(credentials(&metadata, now + role_wait).await?)
        .identity_cache(IdentityCache::no_cache())
        .http_client(http_client(&endpoint, &asking.dns())?)
        .retry_config(RetryConfig::disabled())
        .timeout_config(TimeoutConfig::disabled())
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
        .interceptor(LimitReply);
    let client = Client::from_conf(config.build());
    let origin = format!("DescribeInstances at {endpoint}");
    let tries = Tries::new(backoff::EC2_API, deadline, origin.clone());
    let mut was_heard = false;
    let attempt = async || {
        let answer = ask_once(&client, &origin, &instance.id, needs_name).await;
        was_heard |= !matches!(answer, Err(AttemptError::Unreachable(_)));
        answer
    };
    let answer = tries.run(attempt, async || false).await;
    answer.map_err(
        |fault| {
            if was_heard { fault } else { Fault { kind: FaultKind::Unreachable, ..fault } }
        },
    )
}

async fn ask_once(
    client: &Client,
    origin: &str,
    id: &str,
    needs_name: bool,
) -> Result<Description, AttemptError> {
    log::debug!("{origin}, for {id}");
    let reply = client.describe_instances().instance_ids(id).send().await.map_err(classify)?;
    let mut instances = reply.reservations().iter().flat_map(|reservation| reservation.instances());
    let instance = instances
        .find(|instance| instance.instance_id() == Some(id))
        .ok_or_else(|| AttemptError::Retryable(format!("the reply does not list {id}")))?;
    let private_dns =
        instance.private_dns_name().filter(|name| !name.is_empty()).map(str::to_owned);
    if needs_name && private_dns.is_none() {
        return Err(AttemptError::Retryable("PrivateDnsName is still empty".into()));
    }
    let tags = instance
        .tags()
        .iter()
        .filter_map(|tag| Some((tag.key()?.to_owned(), tag.value()?.to_owned())));
    Ok(Description { origin: origin.into(), private_dns, tags: tags.collect() })
}

async fn endpoint(instance: &Ec2Instance, region: &str) -> Result<String, Fault> {
    let custom = ["AWS_ENDPOINT_URL_EC2", "AWS_ENDPOINT_URL"]
        .into_iter()
        .find_map(|name| Some((name, variable(name)?)));
    if !is_true("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS")
        && let Some((name, url)) = custom
    {
        return match reqwest::Url::parse(&url) {
            Ok(it) if matches!(it.scheme(), "http" | "https") && it.password().is_none() => Ok(url),
            _ => Err(bad_variable(name, "expected an http or https URL with no password")),
        };
    }
    let dual_stack = (instance.ipv4.is_none() && instance.ipv6.is_some())
        || is_true("AWS_USE_DUALSTACK_ENDPOINT");
    default_endpoint(region, dual_stack, is_true("AWS_USE_FIPS_ENDPOINT"))
        .await
        .map_err(|error| bad_variable("the EC2 endpoint", error))
}

/// Keys from the environment, else the instance's role. After `role_deadline`, having none is a refusal.
async fn credentials(
    metadata: &Metadata<'_>,
    role_deadline: Instant,
) -> Result<Credentials, Fault> {
    const ROLES: &str = "latest/meta-data/iam/security-credentials/";

    if let Ok(credentials) =
        EnvironmentVariableCredentialsProvider::new().provide_credentials().await
    {
        return Ok(credentials);
    }
    let present = |value: Option<String>| {
        let cause = "the instance has no IAM role, so it cannot call ec2:DescribeInstances";
        match value.filter(|value| !value.is_empty()) {
            None if Instant::now() >= role_deadline => Err(AttemptError::Refused(cause.into())),
            None => Err(AttemptError::Retryable(cause.into())),
            value => required(value),
        }
    };
    let name = |value| shaped(present(value)?, "a role name", |name| is_made_of(name, "+=,.@_-"));
    let name = metadata.required(ROLES, name).await?;
    // The parser's own message could quote the secret.
    let parse = |value| {
        let role: Value = serde_json::from_str(&present(value)?).unwrap_or_default();
        if role["Code"] == "AssumeRoleUnauthorizedAccess" {
            let cause = "AssumeRoleUnauthorizedAccess: EC2 may not assume the instance's role";
            return Err(AttemptError::Refused(cause.into()));
        }
        match ["AccessKeyId", "SecretAccessKey", "Token"].map(|key| text(&role[key])) {
            [Some(id), Some(key), token @ Some(_)] => {
                Ok(Credentials::new(id, key, token, None, "instance role"))
            }
            _ => Err(AttemptError::Retryable("the reply holds no keys".into())),
        }
    };
    metadata.required(&format!("{ROLES}{name}"), parse).await
}

async fn default_endpoint(region: &str, dual_stack: bool, fips: bool) -> Result<String, BoxError> {
    let params =
        Params::builder().region(region).use_dual_stack(dual_stack).use_fips(fips).build()?;
    Ok(DefaultResolver::new().resolve_endpoint(&params).await?.url().to_owned())
}

fn http_client(endpoint: &str, dns: &Dns) -> Result<SharedHttpClient, Fault> {
    let roots = tls::TrustStore::empty().with_native_roots(endpoint.starts_with("https"));
    let context = tls::TlsContext::builder().with_trust_store(roots).build();
    let connector = Connector::builder()
        .proxy_config(ProxyConfig::from_env())
        .tls_provider(tls::Provider::Rustls(tls::rustls_provider::CryptoMode::Ring))
        .tls_context(context.map_err(|error| bad_variable("TLS", root_cause(&error)))?)
        .build_with_resolver(dns.clone());
    let connector = SharedHttpConnector::new(connector);
    Ok(http_client_fn(move |_, _| connector.clone()))
}

fn classify(error: SdkError<DescribeInstancesError>) -> AttemptError {
    if anyhow::Chain::new(&error).any(|cause| cause.is::<http_body_util::LengthLimitError>()) {
        return AttemptError::too_large();
    }
    let status = error.raw_response().map(|response| response.status().as_u16());
    // Only the code is shown: the message of a denial carries an encoded copy of the policy
    // context.
    match (error.code().filter(|code| is_made_of(code, ".")), status) {
        (Some(code @ ("UnauthorizedOperation" | "AccessDenied" | "AccessDeniedException")), _) => {
            AttemptError::Refused(format!("{code}: ec2:DescribeInstances is not allowed"))
        }
        (Some(code @ ("RequestLimitExceeded" | "Throttling")), _) => {
            AttemptError::Throttled(code.into())
        }
        (Some(code), _) => AttemptError::Retryable(code.into()),
        (None, Some(429)) => AttemptError::Throttled("HTTP 429".into()),
        (None, Some(200)) if matches!(error, SdkError::ServiceError(_)) => {
            AttemptError::Retryable("the reply is not EC2's XML".into())
        }
        (None, Some(200)) => AttemptError::Retryable(root_cause(&error)),
        (None, None) => AttemptError::Unreachable(root_cause(&error)),
        (None, Some(status)) => AttemptError::Retryable(format!("HTTP {status}")),
    }
}

impl ResolveDns for Dns {
    fn resolve_dns<'a>(&'a self, name: &'a str) -> DnsFuture<'a> {
        DnsFuture::new(async move { self.resolve(name).await.map_err(ResolveDnsError::new) })
    }
}

#[derive(Debug)]
struct LimitReply;

impl Intercept for LimitReply {
    fn name(&self) -> &'static str {
        "LimitReply"
    }

    fn modify_before_deserialization(
        &self,
        context: &mut BeforeDeserializationInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let body = context.response_mut().take_body();
        *context.response_mut().body_mut() =
            SdkBody::from_body_1_x(http_body_util::Limited::new(body, REPLY_LIMIT));
        Ok(())
    }
}

#[cfg(test)]
#[tokio::test]
async fn default_endpoints_follow_partition_and_address_family() {
    for (region, dual_stack, url) in [
        ("us-west-2", false, "https://ec2.us-west-2.amazonaws.com"),
        ("us-west-2", true, "https://ec2.us-west-2.api.aws"),
        ("cn-north-1", false, "https://ec2.cn-north-1.amazonaws.com.cn"),
    ] {
        assert_eq!(default_endpoint(region, dual_stack, false).await.unwrap(), url);
    }
}
