//! Mesa's driver for AMD cards compiles for a chip that is not there, and says what each shader needs.

use super::Result;
use ash::vk;
use skymap::backend::hooks::Shader;
use std::process::Command;
use wgpu::naga::{self, back::spv, proc::BoundsCheckPolicy};

const DRIVER: &str = "/usr/share/vulkan/icd.d/radeon_icd.x86_64.json";

/// The driver takes its settings from the environment, so this program runs again with them.
pub fn print() -> Result<()> {
    if std::env::var_os("RADV_FORCE_FAMILY").is_some() {
        return Shader::ALL.into_iter().try_for_each(print_one);
    }
    let settings = [("RADV_FORCE_FAMILY", "navi21"), ("VK_ICD_FILENAMES", DRIVER), ("NODEVICE_SELECT", "1")];
    let status = Command::new(std::env::current_exe()?).arg("registers").envs(settings).status()?;
    if status.success() { Ok(()) } else { Err("the shaders could not be compiled for navi21".into()) }
}

fn print_one(shader: Shader) -> Result<()> {
    let module = naga::front::wgsl::parse_str(&shader.source())?;
    let info =
        naga::valid::Validator::new(naga::valid::ValidationFlags::all(), naga::valid::Capabilities::empty())
            .validate(&module)?;
    // As wgpu sets them on a card that checks the bounds of buffers itself.
    let mut options = spv::Options { lang_version: (1, 5), ..spv::Options::default() };
    options.bounds_check_policies.index = BoundsCheckPolicy::Restrict;
    options.bounds_check_policies.buffer = BoundsCheckPolicy::Unchecked;
    let code = spv::write_vec(&module, &info, &options, None)?;

    let mut groups = [vec![], vec![]];
    for (_, variable) in module.global_variables.iter() {
        let Some(place) = &variable.binding else { continue };
        let is_uniform = variable.space == naga::AddressSpace::Uniform;
        let binding = vk::DescriptorSetLayoutBinding::default()
            .binding(place.binding)
            .descriptor_type(if is_uniform {
                vk::DescriptorType::UNIFORM_BUFFER
            } else {
                vk::DescriptorType::STORAGE_BUFFER
            })
            .descriptor_count(1)
            .stage_flags(vk::ShaderStageFlags::COMPUTE);
        groups[place.group as usize].push(binding);
    }
    let wanted = ["VGPRs", "Spilled VGPRs", "Instructions"];
    let figures = statistics(&code, &groups)?.into_iter().filter(|(name, _)| wanted.contains(&name.as_str()));
    let figures: Vec<_> = figures.map(|(name, value)| format!("{value} {name}")).collect();
    println!("{shader:?} on navi21: {}", figures.join(", "));
    Ok(())
}

fn statistics(code: &[u32], groups: &[Vec<vk::DescriptorSetLayoutBinding>]) -> Result<Vec<(String, u64)>> {
    use ash::khr::pipeline_executable_properties as properties;
    // SAFETY: Vulkan is a C library. Each call gets handles that it has just made and structures that outlive the
    // call, and every statistic of this driver is a u64.
    unsafe {
        let entry = ash::Entry::load()?;
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
        let instance =
            entry.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None)?;
        let chip = *instance.enumerate_physical_devices()?.first().ok_or("the driver offers no chip")?;
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let (extensions, features) =
            ([properties::NAME.as_ptr()], vk::PhysicalDeviceFeatures::default().robust_buffer_access(true));
        let request = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions)
            .enabled_features(&features);
        let device = instance.create_device(chip, &request, None)?;

        let set = |bindings: &Vec<_>| {
            device.create_descriptor_set_layout(
                &vk::DescriptorSetLayoutCreateInfo::default().bindings(bindings),
                None,
            )
        };
        let sets = groups.iter().map(set).collect::<std::result::Result<Vec<_>, _>>()?;
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(code), None)?)
            .name(c"main");
        let request =
            vk::ComputePipelineCreateInfo::default()
                .flags(vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR)
                .stage(stage)
                .layout(device.create_pipeline_layout(
                    &vk::PipelineLayoutCreateInfo::default().set_layouts(&sets),
                    None,
                )?);
        let pipelines = device
            .create_compute_pipelines(vk::PipelineCache::null(), &[request], None)
            .map_err(|(_, cause)| cause)?;
        let executable = vk::PipelineExecutableInfoKHR::default().pipeline(pipelines[0]);
        let inspector = properties::Device::new(&instance, &device);
        let all = inspector.get_pipeline_executable_statistics(&executable)?;
        all.iter().map(|one| Ok((one.name_as_c_str()?.to_string_lossy().into(), one.value.u64))).collect()
    }
}
