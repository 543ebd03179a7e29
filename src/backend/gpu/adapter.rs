//! Finding adapters.

use crate::{Error, Result};
use wgpu::DeviceType;

/// A GPU, or a program that imitates one.
pub struct Adapter {
    pub(super) handle: wgpu::Adapter,
    info: wgpu::AdapterInfo,
}

impl Adapter {
    /// Every adapter, the one most likely to be fast first.
    pub fn all() -> Vec<Self> {
        let _alone = super::OPENING.lock();
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
            flags: wgpu::InstanceFlags::empty(),
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        });
        let handles = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
        let mut adapters: Vec<_> =
            handles.into_iter().map(|handle| Self { info: handle.get_info(), handle }).collect();
        adapters.sort_by_key(Self::rank_and_class);
        adapters
    }

    /// The first of [`Adapter::all`].
    pub fn best() -> Result<Self> {
        let none = "no GPU adapter was found; install a Vulkan driver or use `backend=cpu`";
        Self::all().into_iter().next().ok_or_else(|| Error::Device(none.into()))
    }

    /// False for software such as Mesa's llvmpipe, which is right but slow.
    pub fn is_hardware(&self) -> bool {
        !matches!(self.info.device_type, DeviceType::Cpu | DeviceType::Other)
    }

    /// Whether `auto` tries it on a long job. Software would only take the CPU's cores.
    pub fn suits_auto(&self) -> bool {
        self.is_hardware()
    }

    /// Its name, class and interface.
    pub fn description(&self) -> String {
        format!("{}, {}, {:?}", self.info.name, self.rank_and_class().1, self.info.backend)
    }

    fn rank_and_class(&self) -> (u8, &'static str) {
        match self.info.device_type {
            DeviceType::DiscreteGpu => (0, "discrete"),
            DeviceType::IntegratedGpu => (1, "integrated"),
            DeviceType::VirtualGpu => (2, "virtual"),
            DeviceType::Other => (3, "unknown class"),
            DeviceType::Cpu => (4, "software"),
        }
    }
}
